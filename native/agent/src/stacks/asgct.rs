//! What AsyncGetCallTrace needs from the agent. It costs time for each class, so it begins only when chosen.

use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use jni::Env;
use jni::sys::{JNIEnv, jclass, jint, jmethodID, jobject};
use jtally_sampler::walk::asgct::{self, Asgct, GetStackTrace, Trace};
use jtally_sampler::walk::layout::Layout;
use jvmti2_sys::{jvmtiAddrLocationMap, jvmtiCapabilities, jvmtiEnv, jvmtiEvent};

use crate::hotspot::Jvm;
use crate::jvmti::{self, Jvmti};
use crate::jvmti_call;

static READY: OnceLock<(Asgct, Jvmti)> = OnceLock::new();

/// The environment that can name a `jmethodID`, once this walker has been chosen.
pub fn jvmti() -> Option<Jvmti> {
    READY.get().map(|&(_, jvmti)| jvmti)
}

pub fn set_up(env: &mut Env, jvm: &Jvm, layout: Option<&'static Layout>) -> Result<&'static Asgct> {
    if let Some((asgct, _)) = READY.get() {
        return Ok(asgct);
    }
    let call = jvm.symbol(c"AsyncGetCallTrace").context("the JVM exports no AsyncGetCallTrace")?;
    let jvmti = Jvmti::new(&env.get_java_vm()?)?;
    jvmti.add_capabilities(jvmtiCapabilities::CAN_GET_LINE_NUMBERS)?;
    let mut callbacks = jvmti::no_callbacks();
    // It refuses to work unless someone listens to this event.
    callbacks.v1.ClassLoad = Some(on_class_load);
    callbacks.v1.ClassPrepare = Some(on_class_prepare);
    callbacks.v1.CompiledMethodLoad = Some(on_compiled);
    callbacks.v1.DynamicCodeGenerated = Some(on_generated);
    jvmti.set_callbacks(&callbacks)?;
    jvmti.set_event(jvmtiEvent::JVMTI_EVENT_CLASS_LOAD, true)?;
    jvmti.set_event(jvmtiEvent::JVMTI_EVENT_CLASS_PREPARE, true)?;
    if layout.is_none() {
        // These tell where generated code lies, and the first also has the effect of -XX:+DebugNonSafepoints.
        jvmti.add_capabilities(jvmtiCapabilities::CAN_GENERATE_COMPILED_METHOD_LOAD_EVENTS)?;
        for event in [jvmtiEvent::JVMTI_EVENT_COMPILED_METHOD_LOAD, jvmtiEvent::JVMTI_EVENT_DYNAMIC_CODE_GENERATED] {
            jvmti.set_event(event, true)?;
            // SAFETY: the event is one that can be replayed.
            unsafe { jvmti_call!(jvmti, v1.GenerateEvents, event) }?;
        }
    }
    give_ids_to_all(env, jvmti)?;
    // SAFETY: both have these signatures, but for pointers that are passed as integers.
    let (call, get_stack_trace) = unsafe {
        (
            std::mem::transmute::<usize, unsafe extern "C" fn(*mut Trace, i32, *mut c_void)>(call),
            std::mem::transmute::<*const (), GetStackTrace>((**jvmti.raw()).v1.GetStackTrace as *const ()),
        )
    };
    Ok(&READY.get_or_init(|| (Asgct { call, get_stack_trace, jvmti: jvmti.raw() as usize, layout }, jvmti)).0)
}

/// AsyncGetCallTrace cannot make a `jmethodID`, and reports null for a method that has none.
pub fn give_ids_to_all(env: &mut Env, jvmti: Jvmti) -> Result<()> {
    env.with_local_frame(16, |env| {
        jvmti.loaded_classes(env)?.iter().for_each(|class| give_ids(jvmti, class.as_raw()));
        Ok(())
    })
}

fn give_ids(jvmti: Jvmti, class: jclass) {
    let (mut count, mut methods) = (0, std::ptr::null_mut());
    // SAFETY: the reference is live. For a class that is not prepared yet, this fails and leaves null.
    unsafe {
        let _ = jvmti_call!(jvmti, v1.GetClassMethods, class, &mut count, &mut methods);
        jvmti.take_array(methods, 0);
    }
}

unsafe extern "system" fn on_class_load(_: *mut jvmtiEnv, _: *mut JNIEnv, _: jobject, _: jclass) {}

unsafe extern "system" fn on_class_prepare(jvmti: *mut jvmtiEnv, _: *mut JNIEnv, _: jobject, class: jclass) {
    // SAFETY: JVMTI passes our environment.
    give_ids(unsafe { Jvmti::from_raw(jvmti) }, class);
}

unsafe extern "system" fn on_compiled(
    _: *mut jvmtiEnv,
    _: jmethodID,
    size: jint,
    code: *const c_void,
    _: jint,
    _: *const jvmtiAddrLocationMap,
    _: *const c_void,
) {
    asgct::note_generated_code(code as usize..code as usize + size as usize);
}

unsafe extern "system" fn on_generated(_: *mut jvmtiEnv, _: *const c_char, code: *const c_void, size: jint) {
    asgct::note_generated_code(code as usize..code as usize + size as usize);
}
