//! HotSpot's VM thread, which runs every safepoint and GC pause.

use std::sync::Arc;

use jtally_profile::stack::Thread;

use crate::threads;

const NAME: &str = "VM Thread";

/// A thread that the application gave the same name is younger, and comes later.
pub fn find() -> Option<Arc<Thread>> {
    let os_id = threads::scan::tids()?.find(|&tid| threads::os_name(tid).is_some_and(|name| name == NAME))?;
    Some(Arc::new(Thread { os_name: NAME.into(), os_id, ..Thread::default() }))
}
