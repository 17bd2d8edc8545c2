//! Tool definitions and wrappers are embedded in the binary, so editing one must rebuild it.

fn main() {
    println!("cargo::rerun-if-changed=recipes");
    println!("cargo::rerun-if-changed=wrappers");
}
