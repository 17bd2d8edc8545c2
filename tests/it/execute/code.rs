//! `--code` and dependencies, on a base with a Python of its own.

use serde_json::json;

use super::lab::{Lab, stopped};
use crate::harness::bases::Base;
use crate::harness::{Ran, require, require_root, run};

fn python(lab: &Lab, flags: &str, code: &str) -> Ran {
    let mut command = lab.command(&format!("run {} --json {flags}", Base::Bullseye.reference()));
    run(command.arg("--code").arg(code))
}

#[test]
#[ignore = "makes a Debian base"]
fn code_is_checked_run_and_stopped_after_ten_seconds() {
    require!("runc", "umoci", "mmdebstrap");
    let lab = Lab::runc();

    let utf16 = "\u{feff}print('é', 6 * 7)\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    lab.write("answer.py", utf16.collect::<Vec<u8>>());
    assert_eq!(python(&lab, "", "answer.py").json()["stdout"], "é 42\n");
    python(&lab, "", "absent.py").fails_with(&["absent.py"]);

    let broken = stopped(&python(&lab, "", "print('ran')\nif True print(1)"), 1, "syntax");
    assert_eq!((&broken["stdout"], &broken["error"]["details"]["line"]), (&json!(""), &json!(2)));

    let homeless = python(&lab, "--env PYTHONHOME=/absent", "print(1)");
    stopped(&homeless, 127, "start_failed");
    homeless.says(&["python3 does not work", "encodings"]);

    // The code itself is sound, though what it raises is a SyntaxError.
    let raised = stopped(&python(&lab, "", "eval('(')"), 1, "program_failed");
    assert!(raised["stderr"].as_str().unwrap().contains("SyntaxError"));

    let orphans = "import os\nfor _ in range(60): os.system('true &'); os.system('sleep 0.01')";
    python(&lab, "--pids 40 --timeout 120", orphans).ok();
    stopped(&python(&lab, "", "import os; os.kill(os.getpid(), 15)"), 143, "program_failed");

    let endless = stopped(&python(&lab, "", "print('before')\nwhile True: pass"), 124, "timeout");
    assert_eq!(endless["error"]["details"]["timeout_ms"], 10_000);
    assert_eq!(endless["stdout"], "before\n");
}

#[test]
#[ignore = "makes a Debian base, and downloads wheels"]
fn dependencies_are_installed_once_for_the_images_own_python() {
    require!("runc", "umoci", "mmdebstrap", "uv");
    require_root!();
    let lab = Lab::runc();
    let limits = "<timeout_ms>60000</timeout_ms><memory_mb>256</memory_mb>";
    let needs = "<dependencies>markupsafe>=2</dependencies><dependencies>six</dependencies>";
    let template = format!("<template>{}</template>", Base::Bullseye.reference());
    lab.write("sandbox.xml", format!("<sandbox_config>{template}{limits}{needs}</sandbox_config>"));

    // `_speedups` is compiled for one version of Python.
    let line = "run --config sandbox.xml --code 'import six, markupsafe._speedups; print(six.PY3)'";
    lab.ohpack(&format!("{line} --offline"))
        .fails_with(&["line 1: <dependencies>", "no layer for markupsafe>=2, six"]);
    assert_eq!(lab.ohpack(line).says(&["installing"]).ok(), "True\n");
    assert_eq!(lab.ohpack(&format!("{line} --offline -e PYTHONPATH=/x")).ok(), "True\n");
}
