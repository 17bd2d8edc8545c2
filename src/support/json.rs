//! JSON whose bytes are named by a digest.

use serde::Serialize;

/// With every object's keys in order. Whether `serde_json` sorts them itself depends on the
/// features that other crates turn on, and a digest must not.
pub fn sorted(value: &impl Serialize) -> String {
    let mut value = serde_json::to_value(value).expect("what is stored is plain data");
    value.sort_all_objects();
    value.to_string()
}
