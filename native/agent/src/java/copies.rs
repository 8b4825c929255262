//! Makes several copies of the library one agent.
//!
//! The launch options, the jar and the command line each bring a file of their own, and each file gets its own
//! statics. So every entry point of a later copy hands over to the first. No copy is ever unloaded.

use std::ffi::{CStr, CString, c_int, c_void};
use std::mem::MaybeUninit;

/// What tells a copy from any other library.
#[unsafe(no_mangle)]
static JTALLY_AGENT: u8 = 1;

/// The first copy's exported function of that name, unless this is the first copy.
///
/// # Safety
/// `F` is that function's pointer type.
pub unsafe fn earlier<F: Copy>(function: &CStr) -> Option<F> {
    let own = base_of(library_names as *const c_void)?;
    let first = library_names().into_iter().find_map(|name| {
        // SAFETY: the names are C strings, and with RTLD_NOLOAD no code is loaded or run.
        unsafe {
            let library = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            if library.is_null() {
                return None;
            }
            let found = [c"JTALLY_AGENT", function].map(|symbol| libc::dlsym(library, symbol.as_ptr()));
            libc::dlclose(library);
            found.iter().all(|address| !address.is_null()).then_some(found[1])
        }
    })?;
    // SAFETY: the caller's promise.
    (base_of(first)? != own).then(|| unsafe { std::mem::transmute_copy(&first) })
}

/// In the order in which they were loaded.
fn library_names() -> Vec<CString> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, names: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid entry, and the vector below.
        let (name, names) = unsafe { (CStr::from_ptr((*info).dlpi_name), &mut *names.cast::<Vec<CString>>()) };
        // The program itself has no name.
        names.extend((!name.is_empty()).then(|| name.to_owned()));
        0
    }
    let mut names = Vec::new();
    // SAFETY: `names` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut names).cast()) };
    names
}

fn base_of(address: *const c_void) -> Option<*mut c_void> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: dladdr takes any address, and fills `info` in unless it returns 0.
    unsafe { (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init().dli_fbase) }
}
