//! Builds the C that the plugin interface needs.

fn main() {
    println!("cargo::rerun-if-changed=src/lto/message.c");
    if std::env::var_os("CARGO_CFG_UNIX").is_some() {
        cc::Build::new().file("src/lto/message.c").compile("tenon_plugin");
    }
}
