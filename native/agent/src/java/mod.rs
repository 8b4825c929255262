//! The native side of the Java wrapper.
//!
//! It runs no Java code until the application turns to JMX or to the jar. It learns of that from the classes that the
//! JVM prepares, so it works for every class loader and however the library was loaded.

pub mod copies;
pub mod labels;
mod mbean;
mod natives;
mod streams;

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use jni::objects::JClass;
use jni::sys::{JNI_ERR, JNI_VERSION_1_8, JNIEnv, jclass, jint, jobject};
use jni::{Env, JavaVM};
use jtally_profile::settings::Settings;
use jvmti2_sys::{JVMTI_CLASS_STATUS_INITIALIZED, JVMTI_CLASS_STATUS_PREPARED, jvmtiEnv, jvmtiEvent};

use crate::jvmti::{self, Jvmti, guard, guard_jni};
use crate::{jvmti_call, logging};

const NATIVE: &str = "Ljtally/Native;";
const LABEL_PAGE: &str = "Ljtally/LabelPage;";
const MANAGEMENT_FACTORY: &str = "Ljava/lang/management/ManagementFactory;";

pub fn on_vm_ready(env: &mut Env, settings: &Settings) -> Result<()> {
    let jvmti = watch_classes(env)?;
    if settings.jmx {
        mbean::enable(env, jvmti);
    }
    Ok(())
}

/// The jar has loaded the library, and will start the agent through the methods that this binds.
///
/// # Safety
/// Only the JVM calls this.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn JNI_OnLoad(vm: *mut jni::sys::JavaVM, reserved: *mut c_void) -> jint {
    // SAFETY: every copy's function of that name has this one's type.
    if let Some(first) = unsafe { copies::earlier::<unsafe extern "system" fn(_, _) -> jint>(c"JNI_OnLoad") } {
        // SAFETY: the arguments are the JVM's.
        return unsafe { first(vm, reserved) };
    }
    logging::init();
    // SAFETY: the JVM's promise.
    let vm = unsafe { JavaVM::from_raw(vm) };
    guard("loading the jar's library", || vm.with_local_frame(16, watch_classes)).map_or(JNI_ERR, |_| JNI_VERSION_1_8)
}

/// Deals with the classes that are loaded, and from now on with each new one.
fn watch_classes(env: &mut Env) -> Result<Jvmti> {
    static WATCHER: OnceLock<Result<Jvmti>> = OnceLock::new();
    let watcher = WATCHER.get_or_init(|| {
        let jvmti = Jvmti::new(&env.get_java_vm()?)?;
        let mut callbacks = jvmti::no_callbacks();
        callbacks.v1.ClassPrepare = Some(on_class_prepare);
        jvmti.set_callbacks(&callbacks)?;
        jvmti.set_event(jvmtiEvent::JVMTI_EVENT_CLASS_PREPARE, true)?;
        Ok(jvmti)
    });
    let jvmti = *watcher.as_ref().map_err(|error| anyhow!("cannot watch classes: {error:#}"))?;
    env.with_local_frame(16, |env| {
        let mut label_pages = Vec::new();
        for class in jvmti.loaded_classes(env)? {
            if has_status(jvmti, &class, JVMTI_CLASS_STATUS_PREPARED) {
                match signature(jvmti, &class)?.as_str() {
                    LABEL_PAGE if is_initialized(jvmti, &class) => label_pages.push(class),
                    signature => meet(env, signature, &class)?,
                }
            }
        }
        // Last, since it calls the methods that were bound above.
        label_pages.iter().try_for_each(|class| labels::ask_for_pages(env, class))
    })?;
    Ok(jvmti)
}

unsafe extern "system" fn on_class_prepare(jvmti: *mut jvmtiEnv, env: *mut JNIEnv, _: jobject, class: jclass) {
    // SAFETY: JVMTI passes its environment, the current thread's, and a local reference.
    unsafe {
        guard_jni("at a new class", env, |env| {
            let (jvmti, class) = (Jvmti::from_raw(jvmti), JClass::from_raw(env, class));
            // This fails only while the JVM exits.
            let Ok(signature) = signature(jvmti, &class) else { return Ok(()) };
            meet(env, &signature, &class)?;
            mbean::on_class_prepare(env, jvmti)
        });
    }
}

fn meet(env: &mut Env, signature: &str, class: &JClass) -> Result<()> {
    match signature {
        NATIVE => natives::bind(env, class),
        MANAGEMENT_FACTORY => mbean::note_factory(env, class),
        _ => Ok(()),
    }
}

fn signature(jvmti: Jvmti, class: &JClass) -> Result<String> {
    let mut text = ptr::null_mut();
    // SAFETY: the reference is live, and the string is ours once JVMTI has returned it.
    unsafe {
        jvmti_call!(jvmti, v1.GetClassSignature, class.as_raw(), &mut text, ptr::null_mut())?;
        Ok(jvmti.take_string(text))
    }
}

fn has_status(jvmti: Jvmti, class: &JClass, wanted: u32) -> bool {
    let mut status = 0;
    // SAFETY: the reference is live, and `status` is a valid place for the result.
    unsafe { jvmti_call!(jvmti, v1.GetClassStatus, class.as_raw(), &mut status) }.is_ok() && status as u32 & wanted != 0
}

/// JNI initialises a class whose static members it touches, and that is the application's to do.
fn is_initialized(jvmti: Jvmti, class: &JClass) -> bool {
    has_status(jvmti, class, JVMTI_CLASS_STATUS_INITIALIZED)
}
