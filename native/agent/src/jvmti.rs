//! A thin wrapper around JVMTI. Each part of the agent makes an environment of its own, and so owns its callbacks.

use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use anyhow::{Context, Result, bail, ensure};
use jni::objects::JClass;
use jni::objects::JString;
use jni::{Env, EnvUnowned, JavaVM};
use jvmti2_sys::{
    jvmtiCapabilities, jvmtiEnv, jvmtiError, jvmtiEvent, jvmtiEventCallbacks, jvmtiEventMode, jvmtiExtensionEvent,
};

/// JVMTI 1.0. HotSpot offers its newer functions whatever version was asked for.
const VERSION: i32 = 0x3001_0000;

#[derive(Clone, Copy)]
pub struct Jvmti(*mut jvmtiEnv);

// SAFETY: a JVMTI environment works across threads, and ours are never disposed of.
unsafe impl Send for Jvmti {}
// SAFETY: as above.
unsafe impl Sync for Jvmti {}

/// Calls a JVMTI function, such as `jvmti_call!(jvmti, v1.GetPhase, &mut phase)`. The caller vouches for the arguments.
#[macro_export]
macro_rules! jvmti_call {
    ($jvmti:expr, $version:ident.$function:ident $(, $argument:expr)* $(,)?) => {{
        let env = $jvmti.raw();
        $crate::jvmti::check(stringify!($function), ((**env).$version.$function)(env $(, $argument)*))
    }};
}

/// Calls a JNI function without the `jni` crate's bookkeeping, for callbacks whose every nanosecond the application pays.
#[macro_export]
macro_rules! jni_call {
    ($env:expr, $function:ident $(, $argument:expr)* $(,)?) => {{
        let env: *mut jni::sys::JNIEnv = $env;
        ((**env).v1_2.$function)(env $(, $argument)*)
    }};
}

/// The callback of an extension event that is about a thread.
pub type ThreadCallback = unsafe extern "C" fn(*mut jvmtiEnv, *mut jni::sys::JNIEnv, jni::sys::jobject);

pub fn check(function: &str, error: jvmtiError) -> Result<()> {
    if error != jvmtiError::JVMTI_ERROR_NONE {
        bail!("{function} failed with {error:?}");
    }
    Ok(())
}

impl Jvmti {
    /// Needs `Agent_OnLoad` or an attached thread.
    pub fn new(vm: &JavaVM) -> Result<Self> {
        let (vm, mut env) = (vm.get_raw(), ptr::null_mut());
        // SAFETY: `vm` is the live JVM, and `env` is a valid place for the result.
        let status = unsafe { ((**vm).v1_2.GetEnv)(vm, &mut env, VERSION) };
        ensure!(status == 0, "this JVM offers no JVMTI (GetEnv returned {status})");
        Ok(Self(env.cast()))
    }

    /// # Safety
    /// `env` is what the JVM passed to a callback.
    pub unsafe fn from_raw(env: *mut jvmtiEnv) -> Self {
        Self(env)
    }

    pub fn raw(self) -> *mut jvmtiEnv {
        self.0
    }

    pub fn add_capabilities(self, capabilities: jvmtiCapabilities) -> Result<()> {
        // SAFETY: the pointer is to a live value of the right type.
        unsafe { jvmti_call!(self, v1.AddCapabilities, &capabilities) }
    }

    pub fn set_callbacks(self, callbacks: &jvmtiEventCallbacks) -> Result<()> {
        // SAFETY: the JVM copies at most the stated size.
        unsafe { jvmti_call!(self, v1.SetEventCallbacks, callbacks, size_of_val(callbacks) as i32) }
    }

    /// Such as 21. From JDK 9 on that is JVMTI's major version; on JDK 8 this gives 1.
    pub fn feature_release(self) -> Result<u32> {
        let mut version = 0;
        // SAFETY: `version` is a valid place for the result.
        unsafe { jvmti_call!(self, v1.GetVersionNumber, &mut version) }?;
        Ok(version as u32 >> 16 & 0xfff)
    }

    pub fn set_thread_extension_event(self, name: &str, callback: ThreadCallback, on: bool) -> Result<()> {
        type SetMode = unsafe extern "C" fn(*mut jvmtiEnv, jvmtiEventMode, i32, jni::sys::jobject, ...) -> jvmtiError;
        let index = self.extension_event(name)?;
        // SAFETY: the JVM calls such an event's callback with those arguments. Its index stands in for an event's number,
        // which the binding's enum lacks.
        unsafe {
            let callback = std::mem::transmute::<ThreadCallback, jvmtiExtensionEvent>(callback);
            jvmti_call!(self, v1.SetExtensionEventCallback, index, callback)?;
            let set_mode = std::mem::transmute::<*const (), SetMode>((**self.0).v1.SetEventNotificationMode as _);
            check("SetEventNotificationMode", set_mode(self.0, mode(on), index, ptr::null_mut()))
        }
    }

    fn extension_event(self, name: &str) -> Result<i32> {
        let (mut count, mut events, mut found) = (0, ptr::null_mut(), None);
        // SAFETY: JVMTI fills both in, and every array and string in the result is then ours.
        unsafe {
            jvmti_call!(self, v1.GetExtensionEvents, &mut count, &mut events)?;
            for event in self.take_array(events, count) {
                self.take_string(event.short_description);
                self.take_array(event.params, event.param_count)
                    .iter()
                    .for_each(|each| drop(self.take_string(each.name)));
                if self.take_string(event.id) == name {
                    found = Some(event.extension_event_index);
                }
            }
        }
        found.with_context(|| format!("this JVM lacks the event {name}"))
    }

    pub fn set_event(self, event: jvmtiEvent, on: bool) -> Result<()> {
        // SAFETY: a null thread means all threads.
        unsafe { jvmti_call!(self, v1.SetEventNotificationMode, mode(on), event, ptr::null_mut()) }
    }

    /// Makes a local reference for each, so the caller needs a local frame.
    pub fn loaded_classes<'local>(self, env: &mut Env<'local>) -> Result<Vec<JClass<'local>>> {
        let (mut count, mut classes) = (0, ptr::null_mut());
        // SAFETY: JVMTI fills both in. The array is then ours, and holds references of the current frame.
        unsafe {
            jvmti_call!(self, v1.GetLoadedClasses, &mut count, &mut classes)?;
            allow_references(env, count);
            Ok(self.take_array(classes, count).into_iter().map(|class| JClass::from_raw(env, class)).collect())
        }
    }

    /// Copies and frees an array that JVMTI returned.
    ///
    /// # Safety
    /// `items` is null, or JVMTI allocated it with `count` items and nothing else frees it.
    pub unsafe fn take_array<T: Copy>(self, items: *mut T, count: i32) -> Vec<T> {
        if items.is_null() {
            return Vec::new();
        }
        // SAFETY: the caller's promise.
        unsafe {
            let copy = std::slice::from_raw_parts(items, count as usize).to_vec();
            let _ = jvmti_call!(self, v1.Deallocate, items.cast());
            copy
        }
    }

    /// Decodes and frees a string that JVMTI returned.
    ///
    /// # Safety
    /// `text` is null, or JVMTI allocated it and nothing else frees it.
    pub unsafe fn take_string(self, text: *mut c_char) -> String {
        if text.is_null() {
            return String::new();
        }
        // SAFETY: the caller's promise; JVMTI's strings end in NUL.
        unsafe {
            let copy = decode(CStr::from_ptr(text).to_bytes());
            let _ = jvmti_call!(self, v1.Deallocate, text.cast());
            copy
        }
    }
}

fn mode(on: bool) -> jvmtiEventMode {
    if on { jvmtiEventMode::JVMTI_ENABLE } else { jvmtiEventMode::JVMTI_DISABLE }
}

/// To be filled in, as in `callbacks.v1.VMInit = Some(…)`.
pub fn no_callbacks() -> jvmtiEventCallbacks {
    // SAFETY: every field is an optional function, for which zero is `None`.
    unsafe { std::mem::zeroed() }
}

/// Keeps -Xcheck:jni from warning of the local references that JVMTI has just made. It must be the next JNI call, and
/// the jni crate's version checks for an exception first.
pub fn allow_references(env: &Env, count: i32) {
    // JDK 8 refuses more, but adds the references that are live.
    const MOST_ON_8: i32 = 4096;
    let raw = env.get_raw();
    // SAFETY: the environment is the current thread's, and a refusal throws nothing.
    let allow = |count| unsafe { ((**raw).v1_2.EnsureLocalCapacity)(raw, count) } == 0;
    let _ = allow(count.saturating_add(32).min(MOST_ON_8)) && allow(count.saturating_add(32));
}

/// Turns the JVM's modified UTF-8 into text.
pub fn decode(bytes: &[u8]) -> String {
    simd_cesu8::mutf8::decode_lossy(bytes).into_owned()
}

/// Null is the empty text.
pub fn text(env: &Env, string: &JString) -> Result<String> {
    Ok(if string.is_null() { String::new() } else { decode(string.mutf8_chars(env)?.to_bytes()) })
}

/// Runs code that the JVM called. Neither an error nor a panic gets back into the JVM.
pub fn guard<T>(what: &str, body: impl FnOnce() -> Result<T>) -> Option<T> {
    // The panic hook has already logged a panic.
    catch_unwind(AssertUnwindSafe(body)).ok()?.inspect_err(|error| log::warn!("{what}: {error:#}")).ok()
}

/// [`guard`] for a callback that uses JNI. An exception that `body` causes does not reach the application.
///
/// # Safety
/// `env` is the current thread's JNI environment.
pub unsafe fn guard_jni<T>(
    what: &str,
    env: *mut jni::sys::JNIEnv,
    body: impl FnOnce(&mut Env) -> Result<T>,
) -> Option<T> {
    // SAFETY: the caller's promise.
    let mut env = unsafe { EnvUnowned::from_raw(env) };
    let mut result = None;
    let _ = env.with_env(|env| -> Result<()> {
        let pending = env.exception_check();
        result = guard(what, || body(env));
        if result.is_none() && !pending {
            env.exception_clear();
        }
        Ok(())
    });
    result
}
