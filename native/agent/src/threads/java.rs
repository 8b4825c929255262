//! Java threads, as JVMTI reports them.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use jni::objects::{JFieldID, JObject, JString};
use jni::signature::JavaType;
use jni::sys::{JNIEnv, jobject};
use jni::{Env, jni_sig, jni_str};
use jvmti2_sys::{jvmtiEnv, jvmtiEvent};

use super::{OsThread, renames};
use crate::jvmti::{self, Jvmti, guard_jni};
use crate::{cpu, hotspot, jni_call, jvmti_call};

/// Those of `java.lang.Thread`. Its getters can be overridden, and we must run no code of the application. JVMTI's
/// `GetThreadInfo` holds up every virtual thread.
struct Fields {
    id: JFieldID,
    name: JFieldID,
}

static FIELDS: OnceLock<Fields> = OnceLock::new();

fn fields() -> Result<&'static Fields> {
    FIELDS.get().context("Java threads are not followed yet")
}

/// Follows Java threads from now on, and takes in those that run already.
pub fn follow(env: &mut Env, jvmti: Jvmti) -> Result<()> {
    let class = env.find_class(jni_str!("java/lang/Thread"))?;
    let id = env.get_field_id(&class, jni_str!("tid"), jni_sig!("J"))?;
    let name = env.get_field_id(&class, jni_str!("name"), jni_sig!("Ljava/lang/String;"))?;
    FIELDS.get_or_init(|| Fields { id, name });
    let events = Jvmti::new(&env.get_java_vm()?)?;
    let mut callbacks = jvmti::no_callbacks();
    callbacks.v1.ThreadStart = Some(on_start);
    callbacks.v1.ThreadEnd = Some(on_end);
    events.set_callbacks(&callbacks)?;
    events.set_event(jvmtiEvent::JVMTI_EVENT_THREAD_END, true)?;
    events.set_event(jvmtiEvent::JVMTI_EVENT_THREAD_START, true)?;
    env.with_local_frame(16, |env| {
        let (mut count, mut objects) = (0, std::ptr::null_mut());
        // SAFETY: JVMTI fills both in, and the array is then ours.
        let objects = unsafe {
            jvmti_call!(jvmti, v1.GetAllThreads, &mut count, &mut objects)?;
            jvmti.take_array(objects, count)
        };
        jvmti::allow_references(env, count);
        for object in objects {
            // SAFETY: a local reference of this frame.
            let object = unsafe { JObject::from_raw(env, object) };
            let Some((tid, target)) = hotspot::locate(env, &object) else { continue };
            let Some(thread) = super::register(tid) else { continue };
            cpu::welcome(&thread);
            identify(env, &thread, &object, target.env)?;
        }
        Ok(())
    })
}

unsafe extern "system" fn on_start(_: *mut jvmtiEnv, raw_env: *mut JNIEnv, object: jobject) {
    // SAFETY: JVMTI passes the current thread's environment and a local reference to the thread.
    unsafe {
        guard_jni("at a thread's start", raw_env, |env| {
            let object = JObject::from_raw(env, object);
            super::with_current(|thread| identify(env, thread, &object, raw_env as usize)).unwrap_or(Ok(()))
        });
    }
}

unsafe extern "system" fn on_end(_: *mut jvmtiEnv, raw_env: *mut JNIEnv, object: jobject) {
    // SAFETY: as in `on_start`.
    unsafe {
        guard_jni("at a thread's end", raw_env, |env| {
            let object = JObject::from_raw(env, object);
            super::with_current(|thread| {
                cpu::leave_java(thread);
                // Once the thread is identified, `follow` cannot hand it an environment that is about to be freed.
                let identified = identify(env, thread, &object, 0);
                thread.slot.env.store(0, Relaxed);
                thread.identity().end(name(env, &object).ok());
                identified
            })
            .unwrap_or(Ok(()))
        });
    }
}

/// # Safety
/// `env` is the current thread's, and `thread` is a live reference to a platform or virtual thread.
pub unsafe fn id(env: *mut JNIEnv, thread: jobject) -> u64 {
    // SAFETY: the caller's promise.
    FIELDS.get().map_or(0, |fields| unsafe { jni_call!(env, GetLongField, thread, fields.id.into_raw()) } as u64)
}

/// Tells a thread of the operating system which Java thread it is, unless it knows.
fn identify(env: &mut Env, thread: &OsThread, object: &JObject, jni_env: usize) -> Result<()> {
    // SAFETY: the object is a Thread.
    let java_id = unsafe { id(env.get_raw(), object.as_raw()) };
    if thread.slot.java_id.load(Relaxed) == java_id {
        return Ok(());
    }
    let identity = thread.identity().succeed(java_id, env.new_global_ref(object)?);
    if renames::is_watched() {
        identity.thread(env);
    }
    thread.replace_identity(identity, Some(jni_env));
    Ok(())
}

pub(super) fn name(env: &mut Env, thread: &JObject) -> Result<String> {
    env.with_local_frame(2, |env| {
        // SAFETY: the object is a Thread, and this field of it is a String.
        let name = unsafe {
            let name = env.get_field_unchecked(thread, fields()?.name, JavaType::Object)?.l()?;
            JString::from_raw(env, name.into_raw())
        };
        jvmti::text(env, &name)
    })
}
