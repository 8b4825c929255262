//! Puts functions of ours in front of native methods of the JDK, such as those of `Unsafe`.
//!
//! Only the JVM knows their addresses, and it tells them to JNI's `RegisterNatives` when `registerNatives` runs.
//! So we run that again, with a JNI function table of our own for this one thread, and change the list as it passes.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use anyhow::{Context, Result, ensure};
use jni::objects::JClass;
use jni::sys::{JNI_OK, JNIEnv, JNINativeInterface_, JNINativeMethod, jclass, jint, jmethodID};
use jni::{Env, jni_sig, jni_str};

use crate::jvmti::Jvmti;
use crate::{jni_call, jvmti_call};

/// Once installed it stays, and passes calls on while its event is off: each rebinding leaks compiled code.
pub struct Hook {
    /// `allocateMemory` also stands for the `allocateMemory0` of later JDKs.
    name: &'static str,
    descriptor: &'static CStr,
    replacement: AtomicPtr<c_void>,
    original: AtomicPtr<c_void>,
}

impl Hook {
    pub const fn new(name: &'static str, descriptor: &'static CStr, replacement: *mut c_void) -> Self {
        Self { name, descriptor, replacement: AtomicPtr::new(replacement), original: AtomicPtr::new(null_mut()) }
    }

    /// # Safety
    /// `F` is the type of the replacement, which is the caller.
    pub unsafe fn original<F: Copy>(&self) -> F {
        // SAFETY: the address is stored before the JVM hears of the replacement.
        unsafe { std::mem::transmute_copy(&self.original.load(Acquire)) }
    }

    fn is_installed(&self) -> bool {
        !self.original.load(Acquire).is_null()
    }
}

/// What [`intercept`] needs, since it cannot be passed arguments.
#[derive(Clone, Copy)]
struct Job {
    hooks: &'static [&'static Hook],
    jvms_table: *const JNINativeInterface_,
    register_natives: jmethodID,
    is_nested: bool,
}

thread_local! {
    static JOB: Cell<Option<Job>> = const { Cell::new(None) };
}

/// For methods of `Unsafe`.
pub fn install(env: &mut Env, hooks: &'static [&'static Hook]) -> Result<()> {
    let class = unsafe_class(env)?;
    install_in(env, &class, hooks)
}

pub fn install_in(env: &mut Env, class: &JClass, hooks: &'static [&'static Hook]) -> Result<()> {
    if hooks.iter().all(|hook| hook.is_installed()) {
        return Ok(());
    }
    let jvmti = Jvmti::new(&env.get_java_vm()?)?;
    let register_natives = env.get_static_method_id(class, jni_str!("registerNatives"), jni_sig!("()V"))?.into_raw();
    let (raw, mut table) = (env.get_raw(), null_mut());
    // SAFETY: JVMTI gives us a copy of the table. A JNI environment begins with the pointer to its table, which only
    // its own thread reads.
    unsafe {
        jvmti_call!(jvmti, v1.GetJNIFunctionTable, &mut table)?;
        (*table).v1_2.RegisterNatives = intercept;
        let jvms_table = raw.replace(table);
        JOB.set(Some(Job { hooks, jvms_table, register_natives, is_nested: false }));
        jni_call!(raw, CallStaticVoidMethodA, class.as_raw(), register_natives, std::ptr::null());
        raw.write(jvms_table);
        jvmti_call!(jvmti, v1.Deallocate, table.cast())?;
    }
    ensure!(!env.exception_check(), "the JVM refuses to bind its native methods again");
    hooks.iter().try_for_each(|hook| {
        hook.is_installed().then_some(()).with_context(|| format!("this JVM has no native method {}", hook.name))
    })
}

fn unsafe_class<'local>(env: &mut Env<'local>) -> Result<JClass<'local>> {
    Ok(env.find_class(jni_str!("jdk/internal/misc/Unsafe")).or_else(|_| {
        env.exception_clear();
        env.find_class(jni_str!("sun/misc/Unsafe"))
    })?)
}

unsafe extern "system" fn intercept(
    env: *mut JNIEnv,
    class: jclass,
    methods: *const JNINativeMethod,
    count: jint,
) -> jint {
    let Some(job) = JOB.get() else { return JNI_OK };
    // SAFETY: the JVM passes this thread's environment, the class, and so many methods with their names.
    unsafe {
        // The JVM prints a warning unless the caller's caller belongs to the JDK too, so we go one level deeper.
        if !job.is_nested {
            JOB.set(Some(Job { is_nested: true, ..job }));
            jni_call!(env, CallStaticVoidMethodA, class, job.register_natives, std::ptr::null());
            jni_call!(env, ExceptionCheck);
            JOB.set(None);
            return JNI_OK;
        }
        for method in std::slice::from_raw_parts(methods, count as usize) {
            let (name, descriptor) = (CStr::from_ptr(method.name).to_bytes(), CStr::from_ptr(method.signature));
            let name = name.strip_suffix(b"0").unwrap_or(name);
            for hook in job.hooks.iter().filter(|hook| hook.name.as_bytes() == name && hook.descriptor == descriptor) {
                hook.original.store(method.fnPtr, Release);
                let replacement = JNINativeMethod { fnPtr: hook.replacement.load(Acquire), ..*method };
                ((*job.jvms_table).v1_2.RegisterNatives)(env, class, &replacement, 1);
            }
        }
    }
    JNI_OK
}
