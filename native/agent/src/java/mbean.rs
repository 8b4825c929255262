//! Registers the MBean when the platform's MBean server comes to exist.
//!
//! We must not create that server: it takes long, and it fixes the `LogManager` before the application has chosen
//! one. `getPlatformMBeanServer` stores the server in a field and then registers the JDK's own MBeans, for which the
//! JVM prepares new classes. At the first of those we add ours, so it is there when the application's call returns.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Once, OnceLock};

use anyhow::{Context, Result};
use jni::objects::{JClass, JClassLoader, JObject};
use jni::refs::Global;
use jni::strings::JNIStr;
use jni::vm::AttachConfig;
use jni::{Env, JavaVM, jni_sig, jni_str};

use super::is_initialized;
use crate::control::{self, Notice};
use crate::jvmti::{Jvmti, guard};
use crate::threads::own;

macro_rules! class {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/jtally/", $name, ".class"))
    };
}

/// What `Management` needs, each after its supertypes.
const SUPPORT: [&[u8]; 4] =
    [class!("Native"), class!("ProfilerMXBean"), class!("Profiler"), class!("Management$Daemons")];
const MANAGEMENT: &[u8] = class!("Management");

static IS_WANTED: AtomicBool = AtomicBool::new(false);
static FACTORY: OnceLock<Global<JClass<'static>>> = OnceLock::new();

pub fn note_factory(env: &mut Env, class: &JClass) -> Result<()> {
    let _ = FACTORY.set(env.new_global_ref(class)?);
    Ok(())
}

pub fn enable(env: &mut Env, jvmti: Jvmti) {
    IS_WANTED.store(true, Relaxed);
    if let Some(factory) = initialized_factory(jvmti) {
        register(env, factory);
    }
}

fn initialized_factory(jvmti: Jvmti) -> Option<&'static JClass<'static>> {
    FACTORY.get().map(|factory| &**factory).filter(|factory| IS_WANTED.load(Relaxed) && is_initialized(jvmti, factory))
}

pub fn on_class_prepare(env: &mut Env, jvmti: Jvmti) -> Result<()> {
    let Some(factory) = initialized_factory(jvmti) else { return Ok(()) };
    if server(env, factory)?.is_null() {
        return Ok(());
    }
    if is_creating_server(env, factory)? && !has_security_manager(env)? {
        register(env, factory);
        return Ok(());
    }
    // A thread of our own is in the middle of nothing, and has none of the application's restricted frames. It also
    // covers a JVM that needed no new class to create the server.
    static LATE: Once = Once::new();
    LATE.call_once(|| {
        let after_creation = move |env: &mut Env| {
            drop(env.lock_obj(factory)?);
            register(env, factory);
            Ok(())
        };
        guard("the MBean's thread", || Ok(own::spawn("jtally-jmx", move || attached(after_creation))?));
    });
    Ok(())
}

fn is_creating_server(env: &mut Env, factory: &JClass) -> Result<bool> {
    let (thread, signature) = (jni_str!("java/lang/Thread"), jni_sig!("(Ljava/lang/Object;)Z"));
    Ok(env.call_static_method(thread, jni_str!("holdsLock"), signature, &[factory.into()])?.z()?)
}

fn has_security_manager(env: &mut Env) -> Result<bool> {
    let (system, signature) = (jni_str!("java/lang/System"), jni_sig!("()Ljava/lang/SecurityManager;"));
    Ok(!env.call_static_method(system, jni_str!("getSecurityManager"), signature, &[])?.l()?.is_null())
}

fn server<'local>(env: &mut Env<'local>, factory: &JClass) -> Result<JObject<'local>> {
    let field =
        env.get_static_field(factory, jni_str!("platformMBeanServer"), jni_sig!("Ljavax/management/MBeanServer;"));
    Ok(field?.l()?)
}

/// Does nothing if there is no server yet, or if the MBean has been registered.
fn register(env: &mut Env, factory: &JClass) {
    guard("cannot register the MBean", || {
        env.with_local_frame(16, |env| {
            let server = server(env, factory)?;
            if server.is_null() || !IS_WANTED.swap(false, Relaxed) {
                return Ok(());
            }
            let registered = define_and_register(env, &server);
            env.exception_catch()?;
            registered
        })
    });
}

fn define_and_register(env: &mut Env, server: &JObject) -> Result<()> {
    // A loader of our own keeps these classes apart from any copy that the application has.
    let (loader_class, with_parent) =
        (jni_str!("java/security/SecureClassLoader"), jni_sig!("(Ljava/lang/ClassLoader;)V"));
    let loader = env.new_object(loader_class, with_parent, &[(&JObject::null()).into()])?;
    let loader = env.cast_local::<JClassLoader>(loader)?;
    for class in SUPPORT {
        env.define_class(None::<&JNIStr>, &loader, class)?;
    }
    let class = env.define_class(None::<&JNIStr>, &loader, MANAGEMENT)?;
    let signature = jni_sig!("(Ljavax/management/MBeanServer;)Ljtally/Management;");
    let bean = env.call_static_method(class, jni_str!("register"), signature, &[server.into()])?.l()?;
    let bean = env.new_global_ref(bean)?;
    control::subscribe(move |notice| attached(|env| notify(env, &bean, notice)));
    Ok(())
}

fn notify(env: &mut Env, bean: &JObject, notice: &Notice) -> Result<()> {
    let (kind, message, path) = match notice {
        Notice::Dump(path) => ("jtally.dump", format!("dumped to {}", path.display()), path),
        Notice::Trigger { cause, path } => ("jtally.trigger", format!("{cause}: dumped to {}", path.display()), path),
    };
    let (kind, message, path) =
        (env.new_string(kind)?, env.new_string(message)?, env.new_string(path.to_string_lossy())?);
    let signature = jni_sig!("(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;)V");
    env.call_method(bean, jni_str!("send"), signature, &[(&kind).into(), (&message).into(), (&path).into()])?;
    Ok(())
}

/// Attaches the current thread for the length of `body`, unless it is attached.
fn attached(body: impl FnOnce(&mut Env) -> Result<()>) {
    guard("the MBean", || {
        let config = || AttachConfig::new().scoped(true).thread_name(jni_str!("jtally-jmx"));
        JavaVM::singleton().context("no JVM")?.attach_current_thread_with_config(config, Some(16), body)
    });
}
