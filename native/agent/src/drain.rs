//! The drain thread: the one place where samples are named, files written and commands carried out.

use std::ffi::c_void;
use std::sync::mpsc::Receiver;

use anyhow::{Context, Result};
use jni::objects::JObject;
use jni::sys::JNIEnv;
use jni::{Env, jni_sig, jni_str};
use jvmti2_sys::{JVMTI_THREAD_NORM_PRIORITY, jvmtiEnv};

use crate::control::{self, Command, Request};
use crate::jvmti::{Jvmti, guard_jni};
use crate::jvmti_call;
use crate::session::Session;
use crate::threads::own;

/// Local references that one round may make.
const FRAME: usize = 64;

struct Drain {
    session: Session,
    requests: Receiver<Request>,
}

/// It is an agent thread of the system group, so the application finds no stranger among its threads.
pub fn start(env: &mut Env, jvmti: Jvmti, session: Session) -> Result<()> {
    let (mut count, mut groups) = (0, std::ptr::null_mut());
    // SAFETY: JVMTI fills both in; the array is then ours, and holds local references.
    let group = unsafe {
        jvmti_call!(jvmti, v1.GetTopThreadGroups, &mut count, &mut groups)?;
        JObject::from_raw(env, *jvmti.take_array(groups, count).first().context("the JVM has no thread group")?)
    };
    let name = env.new_string("jtally")?;
    let signature = jni_sig!("(Ljava/lang/ThreadGroup;Ljava/lang/String;)V");
    let thread = env.new_object(jni_str!("java/lang/Thread"), signature, &[(&group).into(), (&name).into()])?;
    let drain = Box::into_raw(Box::new(Drain { session, requests: control::open() }));
    // SAFETY: `run` takes the box over.
    unsafe {
        jvmti_call!(jvmti, v1.RunAgentThread, thread.as_raw(), run, drain.cast(), JVMTI_THREAD_NORM_PRIORITY as i32)
    }
}

unsafe extern "system" fn run(_: *mut jvmtiEnv, env: *mut JNIEnv, drain: *mut c_void) {
    // SAFETY: `start` made the box for us.
    let Drain { mut session, requests } = *unsafe { Box::from_raw(drain.cast::<Drain>()) };
    let _membership = own::join();
    // JDK 8 does not tell the kernel a thread's name.
    let _ = rustix::thread::set_name(jtally_profile::remote::AGENT_THREAD);
    // At exit the JVM waits 300 ms for a thread that is still in native code, so this one ends.
    let mut is_last = false;
    while !is_last {
        let request = requests.recv_timeout(session.time_to_next_round()).ok();
        is_last = matches!(request, Some(Request { command: Command::Shutdown, .. }));
        let turn = |env: &mut Env| {
            if let Some(Request { command, origin, reply }) = request {
                let outcome = session.execute(env, command, origin);
                env.exception_clear();
                let _ = reply.send(outcome);
            }
            session.round(env)
        };
        // SAFETY: JVMTI passed this thread's environment.
        unsafe { guard_jni("while recording", env, |env| env.with_local_frame(FRAME, turn)) };
    }
}
