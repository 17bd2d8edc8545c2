//! A running `ohpack serve`, and two clients for it: E2B's SDK, and plain HTTP.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::lab::{Background, Lab, first_line};
use crate::harness::bases::once;
use crate::harness::{project, run};

pub const API_KEY: &str = "e2b_0123456789abcdef0123456789abcdef01234567";
const SDK: [&str; 2] = ["e2b==2.68.0", "e2b-code-interpreter==2.11.15"];

pub struct Server<'a> {
    lab: &'a Lab,
    pub process: Background,
    url: String,
}

pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl<'a> Server<'a> {
    pub fn start(lab: &'a Lab, flags: &str) -> Self {
        let memory = if lab.can_limit_memory() { "" } else { "--memory 0" };
        let mut command = lab.command(&format!("-q serve --port 0 {memory} {flags}"));
        let mut child = command.env("E2B_API_KEY", API_KEY).stdout(Stdio::piped()).spawn().unwrap();
        let line = first_line(&mut child);
        let url = line.trim().strip_prefix("export E2B_API_URL=").expect("an address").to_owned();
        assert!(url.starts_with("http://127.0.0.1:"));
        Self { lab, process: Background(child), url }
    }

    /// Runs tests from `sdk/`, named as `unittest` takes them.
    #[track_caller]
    pub fn passes(&self, tests: &str) {
        let mut python = self.lab.case.command("python3");
        let modules = [sdk(), project("tests/it/execute/sdk")];
        python.env("PYTHONPATH", std::env::join_paths(modules).unwrap());
        python.envs([("E2B_API_URL", &self.url), ("E2B_SANDBOX_URL", &self.url)]);
        python.envs([
            ("E2B_API_KEY", API_KEY),
            ("no_proxy", "127.0.0.1"),
            ("NO_PROXY", "127.0.0.1"),
        ]);
        python.env("HOST_SECRET", self.lab.write("host-secret", "of the host"));
        run(python.args(["-B", "-m", "unittest"]).args(tests.split(' '))).ok();
    }

    /// `line` is a method and a path.
    pub fn request(&self, line: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Reply {
        let body = body.as_ref();
        let headers: String =
            headers.iter().map(|(name, it)| format!("{name}: {it}\r\n")).collect();
        let head = format!("{line} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n", body.len());

        let mut connection = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        connection.write_all(&[head.as_bytes(), body].concat()).unwrap();
        let mut reply = Vec::new();
        connection.read_to_end(&mut reply).unwrap();

        let reply = String::from_utf8_lossy(&reply);
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.into() }
    }

    pub fn manage(&self, line: &str, body: &str) -> Reply {
        self.request(line, &[("X-API-Key", API_KEY)], body)
    }

    /// Makes a sandbox of the template `base`, and returns its ID and token.
    pub fn create(&self) -> (String, String) {
        let made = self.manage("POST /v2/sandboxes", r#"{"templateID": "base"}"#).json(201);
        let text = |key: &str| made[key].as_str().unwrap().to_owned();
        (text("sandboxID"), text("envdAccessToken"))
    }
}

impl Reply {
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn refuses(&self, status: u16, phrase: &str) {
        let error = self.json(status);
        assert_eq!(error["code"], status);
        assert!(error["message"].as_str().unwrap().contains(phrase), "{error}");
    }
}

fn sdk() -> PathBuf {
    once(&SDK.join("+"), |directory| {
        let partial = directory.with_extension("partial");
        let mut uv = Command::new("uv");
        uv.args([
            "pip",
            "install",
            "--quiet",
            "--compile-bytecode",
            "--python",
            "python3",
            "--target",
        ]);
        run(uv.arg(&partial).args(SDK)).ok();
        std::fs::rename(partial, directory).unwrap();
    })
}
