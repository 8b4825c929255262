//! Embeds `libjtally.so` in the command.
//!
//! This crate depends on the agent's, so cargo has built the library by the time that the command is linked. It has
//! not when this script runs, and never does under `cargo check`. So the script only gives the linker a few lines of
//! assembly, which include the library at that moment.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    // OUT_DIR is PROFILE/build/CRATE/out.
    let library = out.join("../../../deps/libjtally.so");
    let quoted = library.display().to_string().replace('\\', r"\\").replace('"', r#"\""#);
    let assembly = out.join("library.s");
    fs::write(
        &assembly,
        format!(
            r#"
            .section .rodata.jtally_library, "a"
            .globl JTALLY_LIBRARY, JTALLY_LIBRARY_SIZE
            .balign 8
            JTALLY_LIBRARY_SIZE: .quad 1f - JTALLY_LIBRARY
            JTALLY_LIBRARY: .incbin "{quoted}"
            1:
            .section .note.GNU-stack, "", %progbits
            "#
        ),
    )?;
    println!("cargo::rustc-link-arg={}", assembly.display());
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
