//! Running `cleanpoint`, and the commands that it prints, as a user would.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, fmt, thread};

use super::broker::{KAFKA_SCRIPT, kafka_version};
use super::{Daemon, scratch_dir};

const BINARY: &str = env!("CARGO_BIN_EXE_cleanpoint");
/// A command that takes longer has hung.
const DEADLINE: Duration = Duration::from_secs(300);
const KAFKA_TOOLS: &str = "acls configs console-consumer console-producer consumer-groups delete-records \
    dump-log leader-election log-dirs reassign-partitions topics transactions";

/// The binary under test, with these arguments.
pub fn cleanpoint(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Invocation {
    Invocation::of(BINARY).args(args)
}

/// A command line for bash, with `cleanpoint` and Kafka's scripts, such as `kafka-configs.sh`, on the path.
pub fn bash(command_line: &str) -> Invocation {
    static TOOLS: LazyLock<PathBuf> = LazyLock::new(write_tools);
    let path = format!("{}:{}", TOOLS.display(), env::var("PATH").unwrap());
    Invocation::of("bash").args(["-e", "-o", "pipefail", "-c", command_line]).env("PATH", path)
}

/// Pastes the commands of a finding's fix into a shell, in order.
#[track_caller]
pub fn apply_fix(finding: &serde_json::Value) {
    let commands: Vec<_> =
        finding["fix"].as_array().unwrap().iter().filter_map(|step| step["command"].as_str()).collect();
    assert!(!commands.is_empty(), "no command in {finding}");
    for command in commands {
        bash(command).run().exits(0);
    }
}

fn write_tools() -> PathBuf {
    let dir = scratch_dir();
    std::os::unix::fs::symlink(BINARY, dir.join("cleanpoint")).unwrap();
    let (script, version) = (shlex::try_quote(KAFKA_SCRIPT).unwrap(), kafka_version());
    for tool in KAFKA_TOOLS.split_whitespace() {
        let path = dir.join(format!("kafka-{tool}.sh"));
        fs::write(&path, format!("#!/bin/sh\nexec {script} tool {version} kafka-{tool}.sh \"$@\"\n"))
            .unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    dir
}

/// A command that has not run yet.
#[must_use]
pub struct Invocation {
    command: Command,
    stdin: Vec<u8>,
}

impl Invocation {
    /// Any program, cut off from the settings of whoever runs the tests.
    pub fn of(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            let ours = text.starts_with("CLEANPOINT_") && text != "CLEANPOINT_CACHE";
            if ours
                || ["GITHUB_ACTIONS", "NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "COLUMNS"].contains(&&*text)
            {
                command.env_remove(&name);
            }
        }
        static STATE: LazyLock<PathBuf> = LazyLock::new(scratch_dir);
        command.env("TZ", "UTC").env("XDG_STATE_HOME", &*STATE);
        Self { command, stdin: Vec::new() }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Adds `--format json`.
    pub fn json(self) -> Self {
        self.args(["--format", "json"])
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn current_dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.command.current_dir(dir);
        self
    }

    pub fn stdin(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.stdin = bytes.as_ref().to_vec();
        self
    }

    /// Leaves the command running in the background.
    pub fn spawn(self) -> Daemon {
        Daemon::spawn(&self.command)
    }

    /// Runs the command to its end.
    #[track_caller]
    pub fn run(mut self) -> Outcome {
        let dir = scratch_dir();
        let [stdin, stdout, stderr] = ["stdin", "stdout", "stderr"].map(|name| dir.join(name));
        fs::write(&stdin, &self.stdin).unwrap();
        self.command.stdin(File::open(&stdin).unwrap());
        self.command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        let words: Vec<_> = [self.command.get_program()].into_iter().chain(self.command.get_args()).collect();
        let command = words.join(OsStr::new(" ")).to_string_lossy().into_owned();
        let start = Instant::now();
        let mut child = self.command.spawn().unwrap_or_else(|error| panic!("{command}: {error}"));
        while child.try_wait().unwrap().is_none() {
            if start.elapsed() > DEADLINE {
                child.kill().unwrap();
            }
            thread::sleep(Duration::from_millis(5));
        }
        let status = child.wait().unwrap().code();
        let text = |path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        let (stdout, stderr, elapsed) = (text(stdout), text(stderr), start.elapsed());
        fs::remove_dir_all(dir).unwrap();
        let outcome = Outcome { command, status: status.unwrap_or(-1), stdout, stderr, elapsed };
        assert!(status.is_some(), "hung, or died of a signal: {outcome}");
        assert!(!outcome.stderr.contains(" panicked at "), "panicked: {outcome}");
        outcome
    }
}

/// What a command did. It prints in full, for the message of an assertion.
#[derive(Debug)]
pub struct Outcome {
    command: String,
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
}

impl Outcome {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(self.status == status, "expected exit status {status}: {self}");
        self
    }

    /// Asserts that standard output holds the text, wherever its lines wrap.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(unwrapped(&self.stdout).contains(&unwrapped(text)), "expected {text:?} on stdout: {self}");
        self
    }

    /// Asserts that standard error holds the text, wherever its lines wrap.
    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(unwrapped(&self.stderr).contains(&unwrapped(text)), "expected {text:?} on stderr: {self}");
        self
    }

    /// Standard output as JSON.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("not JSON ({error}): {self}"),
        }
    }

    /// The one finding of a JSON report that has this code.
    #[track_caller]
    pub fn finding(&self, code: &str) -> serde_json::Value {
        let mut found = self.findings(code);
        assert_eq!(found.len(), 1, "expected one {code}: {self}");
        found.remove(0)
    }

    /// The findings of a JSON report that have this code.
    #[track_caller]
    pub fn findings(&self, code: &str) -> Vec<serde_json::Value> {
        let report = self.json();
        let all = report["findings"].as_array().expect("a list of findings");
        all.iter().filter(|finding| finding["code"] == code).cloned().collect()
    }
}

fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, status, stdout, stderr, elapsed } = self;
        write!(f, "{command}\nexit {status} after {elapsed:.1?}\n-- stdout\n{stdout}\n-- stderr\n{stderr}")
    }
}
