//! tenon as users get it: installed outside the checkout, it links firmware that boots.

use std::path::Path;
use std::process::Command;

use crate::example;
use crate::harness::Scratch;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

fn cargo(arguments: &[&str]) {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo
        .args(arguments)
        .arg("--target-dir")
        .arg(target)
        .current_dir(CHECKOUT)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Optimising would take minutes, and show nothing more about the package.
fn install_and_boot(scratch: &Scratch, source: [&str; 2]) {
    let root = scratch.path("installed");
    cargo(&[
        "install",
        "--locked",
        "--debug",
        "--root",
        root.to_str().unwrap(),
        source[0],
        source[1],
    ]);
    scratch.run(root.join("bin/tenon"), example::link_arguments()).succeeds();
    assert_eq!(scratch.boot("mps2-an385", &scratch.elf("example.elf")), example::PRINTS);
}

#[test]
#[ignore = "slow: testsuite/run --slow"]
fn from_the_packaged_crate() {
    let scratch = Scratch::arm();
    cargo(&["package", "--locked", "--no-verify", "--allow-dirty"]);
    let name = concat!("tenon-", env!("CARGO_PKG_VERSION"));
    let package = format!("{}/install/package/{name}.crate", env!("CARGO_TARGET_TMPDIR"));
    scratch.run("tar", ["xf", &package]).succeeds();
    install_and_boot(&scratch, ["--path", scratch.path(name).to_str().unwrap()]);
}

#[test]
#[ignore = "slow: testsuite/run --slow"]
fn from_git() {
    install_and_boot(&Scratch::arm(), ["--git", &format!("file://{CHECKOUT}")]);
}
