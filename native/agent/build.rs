//! Compiles the MBean's classes, which the library embeds.

use std::env;
use std::path::PathBuf;
use std::process::Command;

const SOURCES: &str = "../../java-agent/src";

fn main() {
    // The JVM unloads an agent whose attach failed, but our signal handlers must outlive that.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed={SOURCES}");

    let in_java_home = env::var_os("JAVA_HOME").map(|home| PathBuf::from(home).join("bin/javac"));
    let javac = in_java_home.filter(|javac| javac.exists()).unwrap_or_else(|| "javac".into());
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    // JDK 8 has no `--release`. Gradle's build uses it, and so checks that only Java 8's API is called.
    let status = Command::new(&javac)
        .args(["-source", "8", "-target", "8", "-Xlint:-options", "-proc:none", "-sourcepath", SOURCES, "-d"])
        .arg(out)
        .arg(format!("{SOURCES}/jtally/Management.java"))
        .status()
        .unwrap_or_else(|error| panic!("the build needs a JDK, 8 or later, on the PATH or in JAVA_HOME: {error}"));
    assert!(status.success(), "{} failed", javac.display());
}
