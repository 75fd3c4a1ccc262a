//! Processes, ports and directories that do not outlive the test process.

use std::fs::{self, File};
use std::io::Write;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, Mutex};

use super::{PATIENCE, eventually_some};

/// A server in the background. It is killed, with its children, when dropped or when the test process dies.
pub struct Daemon {
    tether: Child,
    signals: Option<ChildStdin>,
    output: PathBuf,
}

impl Daemon {
    /// Starts the command's program, with its arguments, environment and directory.
    pub fn spawn(command: &Command) -> Self {
        let output = scratch_dir().join("output");
        let file = File::create(&output).unwrap();
        let mut tether = Command::new("bash");
        tether.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/tether.sh"));
        tether.arg(command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => tether.env(name, value),
                None => tether.env_remove(name),
            };
        }
        if let Some(dir) = command.get_current_dir() {
            tether.current_dir(dir);
        }
        // In a group of its own the tether survives Ctrl-C, and so can clean up after it.
        tether.process_group(0).stdin(Stdio::piped()).stdout(file.try_clone().unwrap()).stderr(file);
        let mut tether = tether.spawn().expect("bash runs");
        Self { signals: tether.stdin.take(), tether, output }
    }

    /// Standard output and standard error so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output).unwrap()).into_owned()
    }

    /// How the process ended, if it has.
    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.tether.try_wait().unwrap()
    }

    /// Sends a signal, such as `TERM` or `HUP`.
    pub fn signal(&mut self, name: &str) {
        // A process that has already ended needs no signal.
        let _ = writeln!(self.signals.as_ref().unwrap(), "{name}");
    }

    /// Asks the process to end, and waits until it has.
    pub fn stop(&mut self) -> ExitStatus {
        self.signal("TERM");
        eventually_some(PATIENCE, "the process ends", || self.exited())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.signals = None;
        let _ = self.tether.wait();
    }
}

/// A loopback port that no other test, in this process or another, is given.
pub fn free_port() -> u16 {
    // Holding the UDP port of the same number is the reservation. The range lies below the ephemeral
    // ports, so no outgoing connection takes the port while a broker is down.
    static RESERVED: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());
    let reserve = |port| {
        let reservation = UdpSocket::bind(("127.0.0.1", port)).ok()?;
        TcpListener::bind(("127.0.0.1", port)).ok()?;
        RESERVED.lock().unwrap().push(reservation);
        Some(port)
    };
    (0..1000).find_map(|_| reserve(fastrand::u16(10_000..20_000))).expect("a free port")
}

/// A new directory, removed after the test process ends unless `CLEANPOINT_TEST_KEEP` is set.
pub fn scratch_dir() -> PathBuf {
    static ROOT: LazyLock<(PathBuf, Option<Child>)> = LazyLock::new(|| {
        let root = tempfile::Builder::new().prefix("cleanpoint-test-").tempdir().unwrap().keep();
        let janitor = std::env::var_os("CLEANPOINT_TEST_KEEP").is_none().then(|| remove_after_exit(&root));
        (root, janitor)
    });
    tempfile::Builder::new().prefix("dir-").tempdir_in(&ROOT.0).unwrap().keep()
}

fn remove_after_exit(dir: &Path) -> Child {
    let mut janitor = Command::new("bash");
    // The pause lets the tethers kill what still writes there.
    janitor.args(["-c", r#"read -r; sleep 1; rm -rf "$0""#]).arg(dir).process_group(0);
    janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("bash runs")
}
