//! Links for Android's 16 KiB pages, whichever NDK or tool runs the build.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "android") {
        println!("cargo::rustc-link-arg=-Wl,-z,max-page-size=16384,-z,common-page-size=16384");
    }
}
