//! Runs linked images, because an image that looks right can still fail to start.

use super::{Arguments, Elf, Run, Scratch, Toolchain, run_until};

impl Scratch {
    /// Boots an image that ends itself through semihosting, which must report success.
    /// `machine` is QEMU's name and any more options: `mps2-an385`, `microbit`, `virt -cpu cortex-a53`.
    /// Returns what it printed, to the serial port or through semihosting.
    #[track_caller]
    pub fn boot(&self, machine: &str, elf: &Elf) -> String {
        self.try_boot(machine, elf).succeeds().text()
    }

    /// As [`Self::boot`]; the caller checks the result.
    #[track_caller]
    pub fn try_boot(&self, machine: &str, elf: &Elf) -> Run {
        self.qemu(
            [machine.words(), ["-kernel", elf.path.to_str().unwrap()].words()].concat(),
            "",
            None,
        )
    }

    /// Runs the machine that `arguments` start with, types `input` at its serial port, and stops
    /// it once it has printed `marker`.
    #[track_caller]
    pub fn qemu(&self, arguments: impl Arguments, input: &str, marker: Option<&str>) -> Run {
        let program = match self.toolchain {
            Toolchain::Arm => "qemu-system-arm",
            Toolchain::AArch64 => "qemu-system-aarch64",
        };
        let common = "-display none -monitor none -serial stdio -nic none -semihosting -M".words();
        let mut run = run_until(
            &mut self.command(program, [common, arguments.words()].concat()),
            input,
            marker,
        );
        // Semihosting shares this stream with QEMU's remark that the board's network is unplugged.
        run.stderr = run
            .stderr
            .split_inclusive('\n')
            .filter(|line| !line.ends_with("has no peer\n"))
            .collect();
        run
    }

    /// Runs a Linux or semihosted program in QEMU's user mode, with options such as `-cpu max`.
    #[track_caller]
    pub fn run_user(&self, options: impl Arguments, elf: &Elf) -> Run {
        let program = match (elf.is_64, elf.is_big_endian) {
            (false, false) => "qemu-arm",
            (false, true) => "qemu-armeb",
            (true, false) => "qemu-aarch64",
            (true, true) => "qemu-aarch64_be",
        };
        self.run(program, [options.words(), [elf.path.to_str().unwrap()].words()].concat())
    }
}
