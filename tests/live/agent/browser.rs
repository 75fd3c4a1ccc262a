//! Headless Chromium, driven through the DevTools protocol on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

/// It resolves no name, so nothing can be loaded from anywhere but the agent.
const FLAGS: [&str; 8] = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/// The browser ends when its pipe closes, so it does not outlive the test.
pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    /// What was not a reply.
    pub events: Vec<Value>,
}

impl Browser {
    pub fn start() -> Self {
        let mut command = Command::new("bash");
        command.args(["-c", r#"exec timeout 300 chromium "$@" 3<&0 4>&1 >/dev/null"#, "-"]).args(FLAGS);
        command.arg(format!("--user-data-dir={}", scratch_dir().display()));
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, replies, session: None, events: Vec::new() };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session = Some(
            browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"]
                .take(),
        );
        browser.call("Log.enable", json!({}));
        browser
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({"id": 1, "method": method, "params": params});
        self.session.iter().for_each(|session| request["sessionId"] = session.clone());
        self.process.stdin.as_ref().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "Chromium ended; scripts/test installs it");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == 1 {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub fn open(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
        eventually(PATIENCE, "the page has loaded", || {
            self.value("[location.href, document.readyState]") == json!([url, "complete"])
        });
    }

    pub fn value(&mut self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}))["result"]["value"].take()
    }

    /// An expression in `e`, for each element that the selector finds.
    pub fn each(&mut self, selector: &str, expression: &str) -> Vec<Value> {
        let all = self.value(&format!("[...document.querySelectorAll('{selector}')].map(e => {expression})"));
        all.as_array().unwrap().clone()
    }

    pub fn click(&mut self, selector: &str) {
        self.value(&format!("document.querySelector('{selector}').scrollIntoView()"));
        let corner = self
            .each(selector, "[e.getBoundingClientRect().x + 20, e.getBoundingClientRect().y + 10]")
            .remove(0);
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({"type": kind, "x": corner[0], "y": corner[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.process.wait();
    }
}
