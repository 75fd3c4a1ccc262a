//! The shell steps of action.yml, as a runner takes them when its cache holds the binary.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::*;

struct Job {
    dir: PathBuf,
    steps: Vec<Value>,
}

impl Job {
    /// Runs the steps before the last. The binary under test stands for what the cache restores.
    fn start() -> Self {
        let action: Value =
            serde_yaml_ng::from_slice(&fs::read(project_file("action.yml")).unwrap()).unwrap();
        let job = Self { dir: scratch_dir(), steps: action["runs"]["steps"].as_array().unwrap().clone() };
        job.step("locate", "").exits(0);
        let bin = PathBuf::from(job.output("directory")).join("bin");
        assert_eq!(fs::read_to_string(job.dir.join("path")).unwrap(), format!("{}\n", bin.display()));
        fs::create_dir_all(&bin).unwrap();
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_cleanpoint"), bin.join("cleanpoint")).unwrap();
        std::os::unix::fs::symlink(project_file("tests/fixtures/data-dirs/4.3.1"), job.dir.join("data"))
            .unwrap();
        job
    }

    fn step(&self, id: &str, args: &str) -> Outcome {
        let step = self.steps.iter().find(|step| step["id"] == id).unwrap();
        let mut shell = bash(step["run"].as_str().unwrap()).current_dir(&self.dir);
        for (name, value) in step["env"].as_object().into_iter().flatten() {
            shell = shell.env(name, value.as_str().unwrap().replace("${{ inputs.args }}", args));
        }
        let runner = shell.env("RUNNER_TEMP", &self.dir).env("RUNNER_OS", "Linux").env("RUNNER_ARCH", "X64");
        let files =
            runner.env("GITHUB_OUTPUT", self.dir.join("output")).env("GITHUB_PATH", self.dir.join("path"));
        files.env("GITHUB_ACTION_PATH", project_file("")).run()
    }

    fn output(&self, name: &str) -> String {
        let outputs = fs::read_to_string(self.dir.join("output")).unwrap();
        outputs.lines().rev().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap().to_owned()
    }
}

#[test]
fn the_step_ends_as_the_command_does() {
    let job = Job::start();
    assert!(regex::Regex::new(r"^cleanpoint-\w+-X64-[0-9a-f]{40}$").unwrap().is_match(&job.output("key")));
    job.step("run", " \n").exits(0);
    fs::write(job.dir.join("never written.txt"), "nobody\n").unwrap();
    fs::write(job.dir.join("live.txt"), "alice\n").unwrap();
    for (list, status) in
        [("'never written.txt'", 0), ("live.txt", 1), ("lost.txt", 2), ("live.txt 'open", 2)]
    {
        job.step("run", &format!("verify --data-dir data -t customer-state\n--absent {list}\n"))
            .exits(status);
        assert_eq!(job.output("status"), status.to_string());
    }
}

#[test]
fn the_input_stays_text() {
    let job = Job::start();
    assert!(job.steps.iter().filter_map(|step| step["run"].as_str()).all(|script| !script.contains("${{")));
    for word in ["$(pwd)", "`pwd`", "$HOME", "d*", "a;b>c"] {
        job.step("run", &format!("verify --data-dir data -t customer-state --absent {word}"))
            .exits(2)
            .complains(word);
    }
}
