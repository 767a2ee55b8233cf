//! A link that `record-ld` noted during a real build, ready to be repeated with any linker.

use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone)]
pub struct Record {
    /// The name of the GNU ld that the build ran.
    pub linker: String,
    pub directory: PathBuf,
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
}

impl Record {
    pub fn read(folder: &Path) -> std::io::Result<Self> {
        let read = |name| std::fs::read_to_string(folder.join(name));
        let setting =
            |line: &str| line.split_once('=').map(|(name, value)| (name.into(), value.into()));
        Ok(Self {
            linker: read("linker")?.trim_end().into(),
            directory: read("directory")?.trim_end().into(),
            arguments: read("arguments")?.lines().map(String::from).collect(),
            environment: read("environment")?.lines().filter_map(setting).collect(),
        })
    }

    /// The file that the build's link wrote.
    pub fn output(&self) -> PathBuf {
        let named = self.arguments.windows(2).rfind(|pair| pair[0] == "-o");
        self.directory.join(named.map_or("a.out", |pair| &pair[1]))
    }

    /// The same link by `linker` into `output`. If the build asked for a map, it is `output.map`.
    pub fn command(&self, linker: &Path, output: &Path) -> Command {
        let mut command = Command::new(linker);
        command.current_dir(&self.directory).envs(self.environment.iter().cloned());
        let mut arguments = self.arguments.iter();
        while let Some(argument) = arguments.next() {
            if matches!(argument.as_str(), "-o" | "-Map") {
                arguments.next();
            }
            if argument == "-o" {
                command.arg("-o").arg(output);
            } else if argument.starts_with("-Map") {
                command.arg("-Map").arg(output.with_added_extension("map"));
            } else {
                command.arg(argument);
            }
        }
        command
    }
}
