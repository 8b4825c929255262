//! Notices the very moment at which a thread renames itself.
//!
//! Otherwise a sample gets the name that its thread has when it is drained. That is too late for `threads=` where
//! threads take a new name for each task.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use jni::objects::JString;
use jni::sys::{JNIEnv, jobject};
use jni::{Env, jni_str};

use super::java;
use crate::events::natives::{self, Hook};
use crate::jvmti::{self, guard_jni};

type SetNativeName = unsafe extern "system" fn(*mut JNIEnv, jobject, jobject);

static SET_NATIVE_NAME: Hook = Hook::new("setNativeName", c"(Ljava/lang/String;)V", on_rename as *mut c_void);
static HOOKS: [&Hook; 1] = [&SET_NATIVE_NAME];
static WATCHED: AtomicBool = AtomicBool::new(false);

pub fn watch(env: &mut Env, on: bool) -> Result<()> {
    if WATCHED.swap(on, Relaxed) || !on {
        return Ok(());
    }
    // The old name is gone by the time that the hook runs, so each is read beforehand.
    super::all().iter().for_each(|thread| drop(thread.identity().thread(env)));
    let class = env.find_class(jni_str!("java/lang/Thread"))?;
    natives::install_in(env, &class, &HOOKS)
}

pub(super) fn is_watched() -> bool {
    WATCHED.load(Relaxed)
}

unsafe extern "system" fn on_rename(raw_env: *mut JNIEnv, object: jobject, name: jobject) {
    // SAFETY: these are the JVM's arguments to `Thread.setNativeName`: its environment, a Thread and a String.
    unsafe {
        if is_watched() {
            guard_jni("at a thread's renaming", raw_env, |env| {
                let (java_id, name) = (java::id(raw_env, object), jvmti::text(env, &JString::from_raw(env, name))?);
                super::with_current(|thread| {
                    if let Some(renamed) = thread.identity().renamed(java_id, name) {
                        thread.replace_identity(renamed, None);
                    }
                });
                Ok(())
            });
        }
        SET_NATIVE_NAME.original::<SetNativeName>()(raw_env, object, name);
    }
}
