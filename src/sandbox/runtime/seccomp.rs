//! System calls that a sandbox may not make.
//!
//! Without capabilities, most of the kernel's administration is closed already. These are the
//! large interfaces that stay open to any process and that ordinary programs do without.

use serde_json::{Value, json};

use crate::support::platform::Arch;

const DENIED: [&str; 11] = [
    "add_key",
    "bpf",
    "io_uring_enter",
    "io_uring_register",
    "io_uring_setup",
    "keyctl",
    "perf_event_open",
    "request_key",
    "setns",
    "syslog",
    "userfaultfd",
];

const CLONE_NEWUSER: u64 = 0x1000_0000;
const AF_ALG: u64 = 38;
const AF_VSOCK: u64 = 40;
const ENOSYS: u32 = 38;

pub fn profile() -> Value {
    let architectures = match Arch::host() {
        Arch::Amd64 => ["SCMP_ARCH_X86_64", "SCMP_ARCH_X86"],
        Arch::Arm64 => ["SCMP_ARCH_AARCH64", "SCMP_ARCH_ARM"],
    };
    json!({
        "defaultAction": "SCMP_ACT_ALLOW",
        "architectures": architectures,
        "syscalls": [
            {"names": DENIED, "action": "SCMP_ACT_ERRNO"},
            // A user namespace would hand every capability back.
            deny_first_argument(&["clone", "unshare"], CLONE_NEWUSER, CLONE_NEWUSER),
            // A filter cannot see this call's flags. With this answer, libc falls back to `clone`.
            {"names": ["clone3"], "action": "SCMP_ACT_ERRNO", "errnoRet": ENOSYS},
            // Network namespaces do not confine these families.
            deny_first_argument(&["socket"], u32::MAX.into(), AF_ALG),
            deny_first_argument(&["socket"], u32::MAX.into(), AF_VSOCK),
        ],
    })
}

fn deny_first_argument(calls: &[&str], mask: u64, value: u64) -> Value {
    let condition =
        json!({"index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": mask, "valueTwo": value});
    json!({"names": calls, "action": "SCMP_ACT_ERRNO", "args": [condition]})
}
