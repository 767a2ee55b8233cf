//! `tenon allocs` on Debian's Linux for arm64, against its source text and its own trace in QEMU.
//!
//! `TENON_VMLINUX` and `TENON_VMLINUX_6_12` name kernels that are built already, with
//! testsuite/real/linux.config and linux-6.12.config.

mod boot;
mod source;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Sites;
use crate::harness::Scratch;

fn vmlinux(project: &'static str, variable: &str) -> PathBuf {
    std::env::var_os(variable)
        .map_or_else(|| crate::real::built(project).join("vmlinux"), PathBuf::from)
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
fn debian_12() {
    score(&vmlinux("linux", "TENON_VMLINUX"), [500, 50, 300, 100, 0]);
}

#[test]
#[ignore = "slow: testsuite/run --slow"]
fn debian_13() {
    score(&vmlinux("linux-6.12", "TENON_VMLINUX_6_12"), [500, 50, 300, 100, 2]);
}

/// `least_sites` is how many sites each of the five questions must be put to.
fn score(vmlinux: &Path, least_sites: [usize; 5]) {
    let scratch = Scratch::aarch64();
    std::os::unix::fs::symlink(vmlinux, scratch.path("vmlinux")).unwrap();
    let sites = Sites::new(&scratch, "--allocators linux vmlinux");
    let sites: BTreeMap<u64, _> =
        sites.0.iter().map(|site| (site["address"].as_u64().unwrap(), site)).collect();
    let answer = |address, key: &str| sites.get(&address).and_then(|site| site[key].as_str());
    let booted = boot::run(&scratch);

    let [mut structs, mut others, mut caches, mut traced, mut private] = <[Score; 5]>::default();
    let calls = source::calls(&scratch, &booted);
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
    // Whatever the size, a site that used a private set of caches must be given that set.
    for (address, set) in &booted.sets {
        let variable = answer(*address, "cache_variable");
        private.add(variable, boot::variable_of(set), &format!("{address:#x}"));
    }
    let undecided = calls.iter().filter(|call| call.kind.is_none()).count();
    println!("{} sites; {} calls read, {undecided} undecided", sites.len(), calls.len());
    let passed = [
        structs.passes("struct by source", least_sites[0], 80),
        others.passes("no struct by source", least_sites[1], 98),
        caches.passes("cache by source", least_sites[2], 90),
        traced.passes("cache by trace", least_sites[3], 100),
        private.passes("private set by trace", least_sites[4], 100),
    ];
    assert_eq!(passed, [true; 5]);
}
