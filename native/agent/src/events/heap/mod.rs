//! Allocations on the Java heap, which the JVM samples for us, and which of them survive.

mod gap;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use anyhow::{Context, Result, ensure};
use jni::Env;
use jni::sys::{JNIEnv, jclass, jlong, jobject};
use jtally_profile::events::{ALLOCATION_SAMPLE, Event, LIVE_OBJECT, Value};
use jtally_profile::settings::Settings;
use jtally_sampler::{clock, throttle};
use jvmti2_sys::{jvmtiCapabilities, jvmtiEnv, jvmtiEvent};

pub use self::gap::Gap;
use super::survivors::{Handle, Survivors};
use super::{Sample, Source, capture};
use crate::jvmti::{self, Jvmti, guard};
use crate::output::Output;
use crate::{jni_call, jvmti_call, threads};

const SAMPLING: jvmtiCapabilities = jvmtiCapabilities::CAN_GENERATE_SAMPLED_OBJECT_ALLOC_EVENTS;

static FOLLOWS_OBJECTS: AtomicBool = AtomicBool::new(false);
/// When the latest collection began; 0 if there has been none since `live` was switched on.
static LAST_COLLECTION: AtomicU64 = AtomicU64::new(0);

/// A weak JNI reference.
struct Object(u64);

impl Handle for Object {
    fn is_in_use(&self, env: &mut Env) -> bool {
        // SAFETY: the reference is valid until it is released.
        unsafe { !jni_call!(env.get_raw(), IsSameObject, self.0 as jobject, std::ptr::null_mut()) }
    }

    fn release(&self, env: &mut Env) {
        // SAFETY: as above.
        unsafe { jni_call!(env.get_raw(), DeleteWeakGlobalRef, self.0 as jobject) }
    }
}

pub struct Heap {
    jvmti: Option<Jvmti>,
    /// When `alloc` was switched on.
    since: Option<u64>,
    live: Survivors<Object>,
}

impl Heap {
    pub fn new() -> Self {
        Self { jvmti: None, since: None, live: Survivors::new(Event::Live, &LIVE_OBJECT) }
    }

    fn start(&mut self, env: &mut Env, interval: u64) -> Result<Jvmti> {
        let jvmti = match self.jvmti {
            Some(jvmti) => jvmti,
            None => *self.jvmti.insert(subscribe(env)?),
        };
        jvmti.add_capabilities(SAMPLING).context(
            "another agent in this JVM, such as a second profiler, has claimed allocation sampling, \
             which the JVM gives to one agent at a time",
        )?;
        gap::set_interval(jvmti, interval.min(i32::MAX as u64) as u32, self.since.is_none())?;
        self.since.get_or_insert_with(clock::now);
        jvmti.set_event(jvmtiEvent::JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, true)?;
        Ok(jvmti)
    }

    fn follow_objects(&mut self, env: &mut Env, jvmti: Jvmti, on: bool) -> Result<()> {
        if FOLLOWS_OBJECTS.swap(on, Relaxed) != on {
            self.live.clear(env);
            LAST_COLLECTION.store(0, Relaxed);
            jvmti.set_event(jvmtiEvent::JVMTI_EVENT_GARBAGE_COLLECTION_START, on)?;
        }
        Ok(())
    }
}

impl Source for Heap {
    fn events(&self) -> &'static [Event] {
        &[Event::Alloc, Event::Live]
    }

    fn configure(&mut self, env: &mut Env, settings: &Settings, _: bool) -> Result<()> {
        if let Some(interval) = settings.interval(Event::Alloc) {
            let jvmti = self.start(env, interval)?;
            return self.follow_objects(env, jvmti, settings.interval(Event::Live).is_some());
        }
        let Some((jvmti, _)) = self.jvmti.zip(self.since.take()) else { return Ok(()) };
        jvmti.set_event(jvmtiEvent::JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, false)?;
        self.follow_objects(env, jvmti, false)?;
        gap::set_interval(jvmti, gap::JVMS_INTERVAL, true)?;
        // SAFETY: the pointer is to a live value of the right type.
        unsafe { jvmti_call!(jvmti, v1.RelinquishCapabilities, &SAMPLING) }
    }

    fn sample(&mut self, env: &mut Env, _: Event, sample: &Sample, out: &mut Output) {
        let &[size, reference, ref class @ ..] = sample.payload else { return };
        let (class, is_current) = (capture::class_name(class), sample.is_since(self.since));
        if is_current {
            let (thread, stack) = (Value::Thread(&sample.who.thread), Value::Stack(&sample.stack));
            let values = [thread, stack, Value::Class(&class), Value::unsigned(sample.weight)];
            let time = sample.time;
            out.record(Event::Alloc, Some(&sample.who), time, |store| store.event(&ALLOCATION_SAMPLE, time, &values));
        }
        if reference != 0 {
            let object = Object(reference);
            let is_wanted = is_current && FOLLOWS_OBJECTS.load(Relaxed) && object.is_in_use(env);
            match is_wanted.then(|| throttle::admit(Event::Live as usize, sample.weight)).flatten() {
                Some(weight) => self.live.add(env, object, sample, Some(&class), size, weight),
                None => object.release(env),
            }
        }
    }

    fn take_stock(&mut self, env: &mut Env, event: Event, out: &mut Output) {
        if event == Event::Live {
            // Most of what is younger than the last collection is garbage, and forcing one would stall the application.
            let horizon = Some(LAST_COLLECTION.load(Relaxed)).filter(|time| *time != 0);
            self.live.write(env, horizon.unwrap_or(u64::MAX), out);
        }
    }
}

fn subscribe(env: &mut Env) -> Result<Jvmti> {
    let jvmti = Jvmti::new(&env.get_java_vm()?)?;
    ensure!(jvmti.feature_release()? >= 11, "allocation sampling needs JDK 11 or later");
    jvmti.add_capabilities(jvmtiCapabilities::CAN_GENERATE_GARBAGE_COLLECTION_EVENTS)?;
    let mut callbacks = jvmti::no_callbacks();
    callbacks.v11.SampledObjectAlloc = Some(on_allocation);
    callbacks.v1.GarbageCollectionStart = Some(on_collection);
    jvmti.set_callbacks(&callbacks)?;
    Ok(jvmti)
}

unsafe extern "system" fn on_allocation(
    jvmti: *mut jvmtiEnv,
    env: *mut JNIEnv,
    _: jobject,
    object: jobject,
    class: jclass,
    size: jlong,
) {
    guard("at an allocation", || {
        let Some(weight) = threads::with_current(|thread| thread.heap_gap.weigh(env as usize, size as u64)) else {
            return Ok(());
        };
        let Some(weight) = throttle::admit(Event::Alloc as usize, weight) else { return Ok(()) };
        let mut reference = std::ptr::null_mut();
        // SAFETY: JVMTI passes its environment, the current thread's, and live references.
        unsafe {
            let payload = || {
                if FOLLOWS_OBJECTS.load(Relaxed) {
                    reference = jni_call!(env, NewWeakGlobalRef, object);
                }
                capture::with_class(&[size as u64, reference as u64], Jvmti::from_raw(jvmti), class)
            };
            if !capture::record(env, Event::Alloc, weight, payload) && !reference.is_null() {
                jni_call!(env, DeleteWeakGlobalRef, reference);
            }
        }
        Ok(())
    });
}

extern "system" fn on_collection(_: *mut jvmtiEnv) {
    LAST_COLLECTION.store(clock::now(), Relaxed);
}
