//! `--follow` loses and repeats nothing, whatever happens to the file.

use super::*;

fn pass(number: u32) -> String {
    format!(
        "[2025-02-12 10:00:{number:02},500] INFO [kafka-log-cleaner-thread-0]: \n\
         \tLog cleaner thread 0 cleaned log t-0 (dirty section = [{number}, {}])\n\
         \t0.0% size reduction (0.0% fewer messages)\n (kafka.log.LogCleaner)\n",
        number + 1
    )
}

fn append(path: &Path, text: &str) {
    fs::File::options().append(true).create(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

fn objects(output: &str, kind: &str) -> Vec<Value> {
    let whole = output.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.filter_map(|line| serde_json::from_str::<Value>(line).unwrap().get(kind).cloned()).collect()
}

#[track_caller]
fn await_passes(follower: &Daemon, count: u32) {
    eventually(PATIENCE, "the pass is printed", || {
        objects(&follower.output(), "pass").len() >= count as usize
    });
    let mut starts: Vec<_> =
        objects(&follower.output(), "pass").iter().map(|p| p["dirty_start"].as_u64()).collect();
    starts.sort();
    assert_eq!(starts, (0..count).map(|start| Some(start.into())).collect::<Vec<_>>());
}

fn survives_rotation_and_truncation(whole_directory: bool) {
    let dir = scratch_dir();
    let (path, rotated) = (dir.join("log-cleaner.log"), dir.join("log-cleaner.log.1"));
    append(&path, &pass(0));
    let mut follower = logs(if whole_directory { &dir } else { &path }).arg("--follow").json().spawn();
    await_passes(&follower, 1);

    let next = pass(2);
    let (start, end) = next.split_at(next.find("dirty").unwrap());
    append(&path, &(pass(1) + start));
    await_passes(&follower, 2);
    append(&path, end);
    await_passes(&follower, 3);

    append(&path, &pass(3));
    fs::rename(&path, &rotated).unwrap();
    append(&path, &pass(4));
    await_passes(&follower, 5);

    // Truncated, and already longer than before.
    fs::copy(&path, dir.join("log-cleaner.log.2")).unwrap();
    fs::write(&path, pass(5) + &pass(6)).unwrap();
    await_passes(&follower, 7);
    assert_eq!(follower.stop().code(), Some(0));
}

#[test]
fn a_file() {
    survives_rotation_and_truncation(false);
}

#[test]
fn a_directory() {
    survives_rotation_and_truncation(true);
}

#[test]
fn a_finding_comes_with_its_exception_and_goes() {
    let path = scratch_dir().join("server.log");
    append(&path, "");
    let follower = logs(&path).arg("--follow").json().spawn();
    append(
        &path,
        "[2025-02-12 10:00:00,000] ERROR [kafka-log-cleaner-thread-0]: Error due to (x)\na.BadError: heap\n",
    );
    let found =
        eventually_some(PATIENCE, "the death is printed", || objects(&follower.output(), "finding").pop());
    assert!(found["message"].as_str().unwrap().ends_with("a.BadError: heap"));
    append(&path, "[2025-02-12 10:05:00,000] INFO Starting the log cleaner (x)\n");
    let cleared = eventually_some(PATIENCE, "it is cleared", || objects(&follower.output(), "cleared").pop());
    assert_eq!(cleared, found);
}

#[test]
fn a_pipe_is_followed_to_its_end() {
    let outcome = logs("-").arg("--follow").json().stdin(real_log("4.3.1")).run().exits(1);
    assert_eq!((objects(&outcome.stdout, "pass").len(), objects(&outcome.stdout, "finding").len()), (16, 4));
}
