//! Waits for the locks of `java.util.concurrent`. A platform thread parks in `Unsafe.park`, and a virtual thread leaves
//! its carrier. In both cases `Thread.parkBlocker` says what it waits for.

use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use jni::objects::{JClass, JFieldID};
use jni::refs::Global;
use jni::strings::JNIStr;
use jni::sys::{JNIEnv, jobject};
use jni::{Env, jni_sig, jni_str};
use jtally_profile::events::Event;
use jtally_sampler::{clock, throttle};
use jvmti2_sys::{jvmtiCapabilities, jvmtiEnv};

use super::{Kind, OFF, SINCE, Wait};
use crate::events::natives::{self, Hook};
use crate::events::shards::Shards;
use crate::jvmti::Jvmti;
use crate::{jni_call, jvmti_call, threads};

type Park = unsafe extern "system" fn(*mut JNIEnv, jobject, u8, i64);

static PARK: Hook = Hook::new("park", c"(ZJ)V", park as Park as _);
static HOOKS: [&Hook; 1] = [&PARK];
static BLOCKERS: OnceLock<Blockers> = OnceLock::new();
/// When virtual threads left their carriers to wait for a lock, by their ids.
static VIRTUAL_STARTS: Shards = Shards::new();

/// Tells locks from conditions, queues, futures and pools, on which a thread waits because it has nothing to do.
struct Blockers {
    jvmti: Jvmti,
    field: JFieldID,
    synchronizer: Global<JClass<'static>>,
    stamped_lock: Global<JClass<'static>>,
    latch: Global<JClass<'static>>,
}

impl Blockers {
    fn new(env: &mut Env, jvmti: Jvmti) -> Result<Self> {
        let field =
            env.get_field_id(jni_str!("java/lang/Thread"), jni_str!("parkBlocker"), jni_sig!("Ljava/lang/Object;"))?;
        let mut class = |name: &JNIStr| env.find_class(name).and_then(|class| env.new_global_ref(class));
        Ok(Self {
            jvmti,
            field,
            synchronizer: class(jni_str!("java/util/concurrent/locks/AbstractOwnableSynchronizer"))?,
            stamped_lock: class(jni_str!("java/util/concurrent/locks/StampedLock"))?,
            latch: class(jni_str!("java/util/concurrent/CountDownLatch$Sync"))?,
        })
    }

    /// # Safety
    /// `env` is the current thread's, with no exception pending, and `thread` is a live reference.
    unsafe fn of(&self, env: *mut JNIEnv, thread: jobject) -> jobject {
        // SAFETY: the caller's promise.
        unsafe { jni_call!(env, GetObjectField, thread, self.field.into_raw()) }
    }

    /// The lock that `thread` waits for, if it does.
    ///
    /// # Safety
    /// As for [`Blockers::of`].
    unsafe fn lock_of(&self, env: *mut JNIEnv, thread: jobject) -> Option<jobject> {
        // SAFETY: the caller's promise.
        unsafe {
            let blocker = Some(self.of(env, thread)).filter(|blocker| !blocker.is_null())?;
            let is = |class: &Global<JClass>| jni_call!(env, IsInstanceOf, blocker, class.as_raw());
            if is(&self.synchronizer) { !is(&self.latch) } else { is(&self.stamped_lock) }.then_some(blocker)
        }
    }

    /// # Safety
    /// `env` is the current thread's, in a native method.
    unsafe fn current_lock(&self, env: *mut JNIEnv) -> Option<jobject> {
        let mut thread = null_mut();
        // SAFETY: the caller's promise. The references go when the native method returns.
        unsafe {
            // Thread.stop leaves an exception.
            if jni_call!(env, ExceptionCheck) {
                return None;
            }
            jvmti_call!(self.jvmti, v1_1.GetCurrentThread, &mut thread).ok()?;
            self.lock_of(env, Some(thread).filter(|thread| !thread.is_null())?)
        }
    }
}

pub fn switch(env: &mut Env, jvmti: Jvmti, on: bool) -> Result<()> {
    if BLOCKERS.get().is_none() {
        let _ = BLOCKERS.set(Blockers::new(env, jvmti)?);
    }
    natives::install(env, &HOOKS)?;
    if jvmti.feature_release()? >= 21 {
        jvmti.add_capabilities(jvmtiCapabilities::CAN_SUPPORT_VIRTUAL_THREADS)?;
        jvmti.set_thread_extension_event("com.sun.hotspot.events.VirtualThreadMount", on_mount, on)?;
        jvmti.set_thread_extension_event("com.sun.hotspot.events.VirtualThreadUnmount", on_unmount, on)?;
        VIRTUAL_STARTS.clear();
    }
    Ok(())
}

unsafe extern "system" fn park(env: *mut JNIEnv, this: jobject, is_absolute: u8, time: i64) {
    let start = (SINCE.load(Relaxed) != OFF).then(clock::now);
    // SAFETY: the JVM's arguments, passed on.
    unsafe { PARK.original::<Park>()(env, this, is_absolute, time) };
    let Some((wait, blockers)) = start.and_then(|start| Wait::end(Kind::Park, start)).zip(BLOCKERS.get()) else {
        return;
    };
    let mut lock = None;
    // SAFETY: the JVM passed the current thread's environment.
    unsafe {
        let weight = throttle::admit_if(Event::Lock as usize, wait.duration, || {
            lock = blockers.current_lock(env);
            lock.is_some()
        });
        if let Some((lock, weight)) = lock.zip(weight) {
            wait.record(blockers.jvmti, env, lock, weight);
        }
    }
}

unsafe extern "C" fn on_unmount(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject) {
    // SAFETY: JVMTI passes the current virtual thread and its carrier's environment.
    unsafe {
        if BLOCKERS.get().is_some_and(|blockers| blockers.lock_of(env, thread).is_some()) {
            let (id, now) = (threads::java::id(env, thread), clock::now());
            VIRTUAL_STARTS.of(id).insert(id, now);
        }
    }
}

unsafe extern "C" fn on_mount(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject) {
    // SAFETY: as in `on_unmount`.
    unsafe {
        let id = threads::java::id(env, thread);
        let start = VIRTUAL_STARTS.of(id).remove(&id);
        if let Some((wait, blockers)) = start.and_then(|start| Wait::end(Kind::Park, start)).zip(BLOCKERS.get())
            && let Some(weight) = throttle::admit(Event::Lock as usize, wait.duration)
            && let Some(lock) = Some(blockers.of(env, thread)).filter(|lock| !lock.is_null())
        {
            wait.record(blockers.jvmti, env, lock, weight);
        }
    }
}
