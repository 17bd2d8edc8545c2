//! The tags that name a release, and what says which toolbox an image has.

use super::hosted::{Hosted, Service};
use super::lab::Lab;
use super::publish::{commit, tags};
use crate::harness::{Ran, require};

struct Checkout {
    lab: Lab,
    service: Service,
    /// The commit's tag.
    short: String,
}

impl Checkout {
    fn new() -> Self {
        let lab = Lab::new();
        let short = format!("sha-{}", &commit(&lab)[..7]);
        Self { lab, service: Service::new(), short }
    }

    fn repository(&self) -> String {
        self.service.gateway.name("app")
    }

    fn publish(&self, flags: &str) -> Ran {
        self.lab.ohpack(&format!("publish tool.toml --repo {} --json {flags}", self.repository()))
    }

    fn digest(&self, tag: &str) -> String {
        self.lab.digest(&format!("{}:{tag}", self.repository()))
    }
}

#[test]
fn a_dirty_checkout_gets_tags_that_say_so() {
    require!("docker-registry", "crane", "git");
    let checkout = Checkout::new();
    let Checkout { lab, short, .. } = &checkout;
    lab.sh("git tag v1.0.0").ok();
    let release = checkout.publish("").json();

    lab.write("tool", "not committed");
    checkout.publish("--tag 1.0.0 --tag edge").exits(0).says(&["-dirty"]);

    let dirty = format!("{short}-dirty");
    let expected = ["1.0.0", "1.0.0-dirty", "edge", "latest", short, &dirty];
    assert_eq!(tags(lab, &checkout.repository()), expected);
    assert!(
        release["digest"] == checkout.digest("1.0.0")
            && release["digest"] == checkout.digest(short)
    );

    // A file that git does not track counts only if the recipe takes it.
    lab.sh("git checkout -q tool; touch new").ok();
    assert_eq!(checkout.publish("").json()["tags"][0], *short);
    assert_eq!(checkout.publish("--set files.0.from=new").json()["tags"][0], dirty);
}

#[test]
fn a_release_s_tag_that_moves_is_reported_and_with_immutable_refused() {
    require!("docker-registry", "crane", "git");
    let checkout = Checkout::new();
    checkout.lab.sh("git tag v1.0.0").ok();
    checkout.publish("--immutable").ok();
    let first = checkout.digest("1.0.0");
    assert!(!checkout.publish("--immutable").exits(0).stderr.contains("warning"));

    let other = "--set image.env.OTHER=1";
    checkout.service.behave(|_, _| None);
    checkout.publish(&format!("{other} --immutable")).fails_with(&[&format!("1.0.0 is {first}")]);
    assert!(checkout.service.gateway.seen("PUT", "").is_empty());

    let ran = checkout.publish(other);
    for tag in ["1.0.0", &checkout.short] {
        ran.says(&[&format!(":{tag} has moved; it was {first}")]);
    }
    assert_eq!(ran.json()["moved"][1]["previous"], first);
}

#[test]
fn a_commit_that_was_published_can_still_be_released_with_immutable() {
    require!("docker-registry", "crane", "git");
    let checkout = Checkout::new();
    let of_branch = checkout.publish("--immutable").json();
    checkout.lab.sh("git tag v1.0.0").ok();

    let release = checkout.publish("--immutable").json();

    assert_eq!(release["digest"], checkout.digest("1.0.0"));
    assert_eq!(of_branch["digest"], checkout.digest(&checkout.short));
}

#[test]
fn promote_takes_a_tag_and_what_publish_printed() {
    require!("docker-registry", "crane", "git");
    let checkout = Checkout::new();
    let repository = checkout.repository();
    let old = checkout.publish("--tag old").json();
    let new = checkout.publish("--revision 2222222").json();
    let promote = |arguments: String| checkout.lab.ohpack(&format!("publish {arguments}"));

    for (arguments, published) in [
        (format!("--repo {repository} --promote old"), &old),
        (format!("--promote {}", new["image"]), &new),
        (format!("--repo {repository} --promote {}", old["image"]), &old),
        (format!("--promote {repository}:sha-2222222"), &new),
    ] {
        promote(arguments).ok();
        assert_eq!(published["digest"], checkout.digest("latest"));
    }
    promote(format!("--repo {repository} --promote absent")).fails_with(&["has no image absent"]);
    promote(format!("--repo {repository}2 --promote {}", old["image"])).exits(2).says(&["not in"]);
    promote("--promote old".into()).exits(2).says(&["needs --repo"]);
}

#[test]
fn results_and_inspect_name_the_toolbox_s_digest_and_version() {
    require!("docker-registry", "git");
    let Hosted { lab, target, hub: _hub } = Hosted::with_bases(1);
    commit(&lab);
    let toolbox = target.gateway.name("toolbox");
    let publish = format!("git tag v1.2.0; $OHPACK publish tool.toml --repo {toolbox} --json");
    let digest = lab.sh(&publish).json()["digest"].as_str().unwrap().to_owned();

    let image = target.gateway.name("agent:1");
    for status in ["written", "unchanged"] {
        let overlay =
            format!("overlay {toolbox} --bases bases --to {image} --results results --json");
        let result = &lab.ohpack(&overlay).json()["results"][0];
        assert_eq!([&result["status"], &result["toolbox"]["digest"]], [status, &digest]);
    }
    for subject in ["results", &image] {
        let said = lab.ohpack(&format!("inspect {subject}")).ok();
        assert!(said.contains(&format!("1.2.0 {digest}")), "{said}");
    }
    assert_eq!(lab.ohpack(&format!("inspect {toolbox} --json")).json()["toolbox_version"], "1.2.0");
}
