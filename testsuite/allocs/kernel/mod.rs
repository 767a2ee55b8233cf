//! `tenon allocs` on Debian's Linux for arm64, against its source text and its own trace in QEMU.
//!
//! `TENON_VMLINUX` names a kernel that is built already, with testsuite/real/linux.config.

mod boot;
mod source;

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Sites;
use crate::harness::Scratch;

fn vmlinux() -> PathBuf {
    std::env::var_os("TENON_VMLINUX")
        .map_or_else(|| crate::real::built("linux").join("vmlinux"), PathBuf::from)
}

/// How tenon's answers compare with the truth.
#[derive(Default)]
struct Score {
    right: usize,
    unknown: usize,
    wrong: usize,
}

impl Score {
    fn add(&mut self, answer: Option<&str>, truth: &str, place: &str) {
        match answer {
            Some(answer) if answer == truth => return self.right += 1,
            Some(_) => self.wrong += 1,
            None => self.unknown += 1,
        }
        println!("{}, not {truth}: {place}", answer.unwrap_or("unknown"));
    }

    fn passes(&self, what: &str, least_sites: usize, least_percent: usize) -> bool {
        let Self { right, unknown, wrong } = self;
        let all = right + unknown + wrong;
        println!("{what}: {all} sites, {right} right, {unknown} unknown, {wrong} wrong");
        all >= least_sites && right * 100 >= all * least_percent && wrong * 50 <= all
    }
}

#[test]
#[ignore = "slow: testsuite/run --slow"]
fn a_real_kernel() {
    let scratch = Scratch::aarch64();
    std::os::unix::fs::symlink(vmlinux(), scratch.path("vmlinux")).unwrap();
    let sites = Sites::new(&scratch, "--allocators linux vmlinux");
    let sites: BTreeMap<u64, _> =
        sites.0.iter().map(|site| (site["address"].as_u64().unwrap(), site)).collect();
    let answer = |address, key: &str| sites.get(&address).and_then(|site| site[key].as_str());
    let booted = boot::run(&scratch);

    let [mut structs, mut others, mut caches, mut traced] = <[Score; 4]>::default();
    let calls = source::calls(&scratch, &booted.classes);
    for call in &calls {
        match &call.kind {
            Some(source::Kind::Struct(name)) => {
                structs.add(answer(call.address, "type"), name, &call.text)
            }
            Some(source::Kind::Other) => others.add(
                answer(call.address, "type").or(Some("no struct")),
                "no struct",
                &call.text,
            ),
            None => {}
        }
        if let Some(cache) = &call.cache {
            caches.add(answer(call.address, "cache"), cache, &call.text);
        }
    }
    // One run cannot show that a site has no other cache, so only tenon's claims are scored.
    for (address, seen) in &booted.caches {
        if let Some(claimed) = answer(*address, "cache") {
            let truth = seen.iter().find(|&cache| cache != claimed).map_or(claimed, String::as_str);
            traced.add(Some(claimed), truth, &format!("{address:#x}"));
        }
    }
    let undecided = calls.iter().filter(|call| call.kind.is_none()).count();
    println!("{} sites; {} calls read, {undecided} undecided", sites.len(), calls.len());
    let passed = [
        structs.passes("struct by source", 500, 80),
        others.passes("no struct by source", 50, 98),
        caches.passes("cache by source", 300, 90),
        traced.passes("cache by trace", 100, 100),
    ];
    assert_eq!(passed, [true; 4]);
}
