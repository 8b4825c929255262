//! Waits for `synchronized`, which JVMTI announces once spinning has failed.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use jni::Env;
use jni::sys::{JNIEnv, jobject};
use jtally_profile::events::Event;
use jtally_sampler::{clock, throttle};
use jvmti2_sys::{jvmtiCapabilities, jvmtiEnv, jvmtiEvent};

use super::{Kind, Wait};
use crate::events::shards::Shards;
use crate::jvmti::{self, Jvmti};
use crate::threads::{self, OsThread};

/// When virtual threads began to wait, by their ids: they may get the monitor on another carrier.
static VIRTUAL_STARTS: Shards = Shards::new();

pub fn subscribe(env: &mut Env) -> Result<Jvmti> {
    let jvmti = Jvmti::new(&env.get_java_vm()?)?;
    jvmti.add_capabilities(jvmtiCapabilities::CAN_GENERATE_MONITOR_EVENTS)?;
    let mut callbacks = jvmti::no_callbacks();
    callbacks.v1.MonitorContendedEnter = Some(on_enter);
    callbacks.v1.MonitorContendedEntered = Some(on_entered);
    jvmti.set_callbacks(&callbacks)?;
    Ok(jvmti)
}

pub fn switch(jvmti: Jvmti, on: bool) -> Result<()> {
    jvmti.set_event(jvmtiEvent::JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, on)?;
    jvmti.set_event(jvmtiEvent::JVMTI_EVENT_MONITOR_CONTENDED_ENTER, on)?;
    VIRTUAL_STARTS.clear();
    Ok(())
}

unsafe extern "system" fn on_enter(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject, _: jobject) {
    // SAFETY: JVMTI passes the current thread and its environment.
    let (id, now) = (unsafe { threads::java::id(env, thread) }, clock::now());
    threads::with_current(|carrier| {
        if carrier.slot.java_id.load(Relaxed) == id {
            carrier.monitor_wait.store(now, Relaxed);
        } else {
            VIRTUAL_STARTS.of(id).insert(id, now);
        }
    });
}

/// This runs with the monitor held. Only a sample that is kept does more than read the clock.
unsafe extern "system" fn on_entered(jvmti: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject, monitor: jobject) {
    let take_start = |carrier: &OsThread| match carrier.monitor_wait.load(Relaxed) {
        0 => {
            // SAFETY: JVMTI passes the current thread and its environment.
            let id = unsafe { threads::java::id(env, thread) };
            VIRTUAL_STARTS.of(id).remove(&id)
        }
        start => {
            carrier.monitor_wait.store(0, Relaxed);
            Some(start)
        }
    };
    if let Some(start) = threads::with_current(take_start).flatten()
        && let Some(wait) = Wait::end(Kind::Monitor, start)
        && let Some(weight) = throttle::admit(Event::Lock as usize, wait.duration)
    {
        // SAFETY: as above, and the reference to the monitor is live.
        unsafe { wait.record(Jvmti::from_raw(jvmti), env, monitor, weight) };
    }
}
