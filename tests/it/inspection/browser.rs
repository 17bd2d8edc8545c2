//! Headless Chromium, driven over its debugging pipe with real key presses.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::harness::Case;

pub const CHROMIUM: &str = "chromium-headless-shell";

pub struct Browser {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    events: Vec<Value>,
}

impl Browser {
    pub fn open(case: &Case, page: &str) -> Self {
        Self::visit(case, &format!("file://{}", case.path(page).display()))
    }

    /// Reaches files and 127.0.0.1, and nothing else.
    pub fn visit(case: &Case, url: &str) -> Self {
        let script = format!(
            "exec timeout 600 {CHROMIUM} --no-sandbox --disable-gpu --disable-dev-shm-usage --user-data-dir=profile \
             --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' \
             --remote-debugging-pipe 3<&0 4>&1 >chromium.log 2>&1"
        );
        let mut command = case.command("sh");
        command.args(["-c", &script]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let (input, output) = (process.stdin.take().unwrap(), process.stdout.take().unwrap());
        let output = BufReader::new(output);
        let mut browser =
            Self { process, input, output, session: None, calls: 0, events: Vec::new() };

        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(1200);
        browser.load(url);
        browser
    }

    pub fn load(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
        let loaded = "location.protocol != 'about:' && document.readyState == 'complete'";
        while self.eval(loaded) != true {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        self.input.write_all(format!("{request}\0").as_bytes()).unwrap();

        loop {
            let mut bytes = Vec::new();
            self.output.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "the browser has gone");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == self.calls {
                assert_eq!(message["error"], Value::Null, "{method}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub fn eval(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true});
        let mut reply = self.call("Runtime.evaluate", params);
        assert_eq!(reply["exceptionDetails"], Value::Null, "{expression}");
        reply["result"]["value"].take()
    }

    /// The text of an element, as it is drawn.
    pub fn text(&mut self, selector: &str) -> String {
        let text = self.eval(&format!("document.querySelector({selector:?}).innerText"));
        text.as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    pub fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            let (code, text) = match key {
                "Tab" => (9, ""),
                "Enter" => (13, "\r"),
                "Escape" => (27, ""),
                "ArrowRight" => (39, ""),
                letter => (0, letter),
            };
            for phase in ["keyDown", "keyUp"] {
                let event =
                    json!({"type": phase, "key": key, "windowsVirtualKeyCode": code, "text": text});
                self.call("Input.dispatchKeyEvent", event);
            }
        }
    }

    /// Presses Tab until the focus is on a match for `selector`.
    pub fn tab_to(&mut self, selector: &str) {
        let arrived = format!("document.activeElement.matches({selector:?})");
        let reached = (0..200).any(|_| {
            self.press("Tab");
            self.eval(&arrived) == true
        });
        assert!(reached, "Tab never reaches {selector}");
    }

    pub fn search(&mut self, text: &str) {
        self.press("/");
        self.call("Input.insertText", json!({"text": text}));
    }

    pub fn resize(&mut self, width: u32) {
        let metrics =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// Nothing was thrown or logged, and nothing was loaded but the page itself.
    pub fn assert_quiet(&self) {
        let of = |method: &'static str| {
            self.events.iter().filter(move |event| event["method"] == method)
        };
        let complaints: Vec<&Value> =
            of("Runtime.exceptionThrown").chain(of("Log.entryAdded")).collect();
        assert!(complaints.is_empty(), "{complaints:?}");
        assert_eq!(of("Network.requestWillBeSent").count(), 1);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.input.write_all(b"{\"id\":0,\"method\":\"Browser.close\"}\0");
        let _ = std::io::copy(&mut self.output, &mut std::io::sink());
        let _ = self.process.wait();
    }
}
