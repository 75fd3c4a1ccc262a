//! Headless Chromium, driven through the DevTools protocol on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

/// A name for the agent under which a page is no secure context, as on any plain HTTP server but localhost.
pub const REMOTE_NAME: &str = "agent.test";
/// It resolves no other name, so nothing can be loaded from anywhere but the agent.
const FLAGS: [&str; 8] = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--host-resolver-rules=MAP agent.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/// The browser ends when its pipe closes, so it does not outlive the test.
pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    /// What was not a reply.
    events: Vec<Value>,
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
        browser.call("Runtime.enable", json!({}));
        browser.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        browser.resize(1280, 800);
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

    /// That of the first element that the selector finds, with single spaces.
    pub fn text(&mut self, selector: &str) -> String {
        let texts = self.each(selector, "e.textContent");
        let text = texts.first().and_then(Value::as_str).unwrap_or_default();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Waits until the expression is true.
    #[track_caller]
    pub fn wait_for(&mut self, expression: &str) {
        eventually(PATIENCE, expression, || self.value(&format!("Boolean({expression})")) == true);
    }

    #[track_caller]
    pub fn wait_for_text(&mut self, selector: &str, part: &str) {
        eventually(PATIENCE, &format!("{selector} says {part}"), || self.text(selector).contains(part));
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    pub fn click(&mut self, selector: &str) {
        let centre = "(e.scrollIntoView({block: 'center'}), (r => [r.x + r.width / 2, r.y + r.height / 2])(e.getClientRects()[0]))";
        let point = self.value(&format!("(e => {centre})(document.querySelector('{selector}'))"));
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({"type": kind, "x": point[0], "y": point[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// `Tab`, `Enter` or `Escape`, or with Ctrl, `c` or `v`.
    pub fn press(&mut self, key: &str) {
        let mut event = match key {
            "Tab" => json!({"windowsVirtualKeyCode": 9}),
            "Enter" => json!({"windowsVirtualKeyCode": 13, "text": "\r"}),
            "Escape" => json!({"windowsVirtualKeyCode": 27}),
            "c" => json!({"modifiers": 2, "commands": ["copy"]}),
            "v" => json!({"modifiers": 2, "commands": ["paste"]}),
            _ => panic!("no such key: {key}"),
        };
        event["key"] = key.into();
        for kind in ["keyDown", "keyUp"] {
            event["type"] = kind.into();
            self.call("Input.dispatchKeyEvent", event.clone());
        }
    }

    /// Presses Tab until the focus is on an element that the selector finds.
    #[track_caller]
    pub fn tab_to(&mut self, selector: &str) {
        let is_reached = (0..300).any(|_| {
            self.press("Tab");
            self.value(&format!("document.activeElement.matches('{selector}')")) == true
        });
        assert!(is_reached, "Tab never reaches {selector}");
    }

    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }

    /// What Ctrl+V puts into a text field.
    pub fn clipboard(&mut self) -> String {
        self.value("document.body.appendChild(document.createElement('textarea')).focus()");
        self.press("v");
        let pasted = self.value("(e => (e.remove(), e.value))(document.querySelector('textarea'))");
        pasted.as_str().unwrap().trim().to_owned()
    }

    /// Errors of the script, breaches of the content security policy, and requests that failed.
    pub fn complaints(&self) -> Vec<&Value> {
        let kinds = ["Log.entryAdded", "Runtime.exceptionThrown"];
        self.events.iter().filter(|event| kinds.iter().any(|kind| event["method"] == *kind)).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.process.wait();
    }
}
