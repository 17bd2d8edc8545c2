//! Registries that are busy, cut connections, or read the specification their own way.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::gateway::{Counter, Ending, Gateway, Request, Response};
use super::lab::{LAYER_SIZE, Lab, noise};
use crate::harness::registry::Registry;
use crate::harness::{Ran, require};

/// A registry that holds `base`, behind a gateway.
struct Scene {
    lab: Lab,
    registry: Registry,
    gateway: Gateway,
    layer: String,
}

impl Scene {
    fn new(fault: impl Fn(&Request, &str) -> Option<Response> + Send + Sync + 'static) -> Self {
        let (lab, registry) = (Lab::new(), Registry::open());
        let layer = lab.native_base(&registry.name("base"), "base");
        Self { gateway: Gateway::before(&registry.host, fault), lab, registry, layer }
    }

    fn push(&self) -> Ran {
        self.lab.build(&self.gateway.name("base"), &self.gateway.name("app"))
    }

    #[track_caller]
    fn pushes(&self) {
        self.push().ok();
        self.lab.validate(&self.registry.name("app"));
    }

    #[track_caller]
    fn pulls(&self) {
        let cat = format!("cat {} /data", self.gateway.name("base"));
        assert!(self.lab.ohpack(&cat).ok() == noise("base"));
    }
}

fn is_layer_upload(request: &Request) -> bool {
    request.is("PUT", "/blobs/uploads/") && request.body.len() > LAYER_SIZE / 2
}

#[test]
fn a_relative_location_and_one_without_a_query_both_work() {
    require!("docker-registry", "crane");
    for drops_query in [false, true] {
        let scene = Scene::new(move |request, registry| {
            let mut request = request.clone();
            request.target = request
                .target
                .replace('?', if request.target.contains("/state/") { "&" } else { "?" });
            request.target = request.target.replace("/state/", "?");

            let response = request.forward(registry);
            let Some(location) = response.header("location") else { return Some(response) };
            let relative = &location[location.find("/v2/")?..];
            let relative =
                if drops_query { relative.replace('?', "/state/") } else { relative.into() };
            Some(response.with("location", relative))
        });

        scene.pushes();
        let form = if drops_query { "?digest=sha256:" } else { "&digest=sha256:" };
        assert!(!scene.gateway.seen("PUT", form).is_empty());
    }
}

#[test]
fn each_blob_goes_in_one_request_and_never_in_chunks() {
    require!("docker-registry", "crane");
    let scene = Scene::new(|request, _| {
        let is_chunked = request.method == "PATCH"
            || request.header("content-range").or(request.header("transfer-encoding")).is_some();
        is_chunked.then(|| Response::new(405))
    });
    let mut large = vec![0; 5 << 20];
    getrandom::fill(&mut large).unwrap();
    scene.lab.write("tool", &large);

    scene.pushes();

    let uploads = scene.gateway.seen("PUT", "/blobs/uploads/");
    assert_eq!(uploads.iter().filter(|upload| upload.body.len() > large.len()).count(), 1);
    assert_eq!(scene.gateway.seen("PATCH", "").len(), 0);
}

#[test]
fn a_mount_that_is_answered_202_or_403_becomes_an_upload() {
    require!("docker-registry", "crane");
    for status in [202, 403] {
        let scene = Scene::new(move |request, registry| {
            let (plain, _) = request.target.split_once("?mount=")?;
            let opening = Request { target: plain.into(), ..request.clone() };
            Some(if status == 202 { opening.forward(registry) } else { Response::new(status) })
        });

        scene.pushes();
        let upload = format!("digest={}", scene.layer);
        assert_eq!(scene.gateway.seen("PUT", &upload).len(), 1);

        scene.pushes();
        assert_eq!(scene.gateway.seen("PUT", &upload).len(), 1, "it was there the second time");
    }
}

#[test]
fn retry_after_is_waited_out() {
    require!("docker-registry", "crane");
    let (refused_at, uploads) = (Mutex::new(None::<Instant>), Counter::default());
    let scene = Scene::new(move |request, _| {
        if request.is("PUT", "/manifests/") {
            let first_asked = *refused_at.lock().unwrap().get_or_insert_with(Instant::now);
            let too_soon = first_asked.elapsed() < Duration::from_secs(1);
            return too_soon.then(|| Response::new(429).with("retry-after", 1));
        }
        let busy = Response::new(503).with("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT");
        (is_layer_upload(request) && uploads.next() < 2).then_some(busy)
    });

    scene.pushes();

    assert_eq!(scene.gateway.seen("PUT", "/manifests/").len(), 2);
}

#[test]
fn a_registry_that_stays_busy_is_given_up_at_a_stated_bound() {
    require!("docker-registry", "crane");
    for (wait, attempts, said) in
        [(0, 6..=16, "gave up after 6 attempts"), (3600, 1..=1, "limit is 120 s")]
    {
        let scene = Scene::new(move |request, _| {
            is_layer_upload(request).then(|| Response::new(429).with("retry-after", wait))
        });

        scene.push().fails_with(&[said, "429"]);

        // An attempt does not count if one of the other blobs was served meanwhile.
        let made = scene.gateway.all_seen().iter().filter(|it| is_layer_upload(it)).count();
        assert!(attempts.contains(&made), "{made}");
        assert!(!scene.lab.exists(&scene.registry.name("app")));
    }
}

#[test]
fn a_download_that_is_cut_resumes_whether_or_not_ranges_are_honoured() {
    require!("docker-registry", "crane");
    for honours_ranges in [true, false] {
        let cuts = Counter::default();
        let scene = Scene::new(move |request, registry| {
            let mut request = request.clone();
            request.headers.retain(|(name, _)| honours_ranges || name != "range");
            let response = request.forward(registry);
            let is_cut = response.body.len() > LAYER_SIZE / 2 && cuts.next() < 2;
            Some(if is_cut { response.ending(Ending::Cut(50_000)) } else { response })
        });

        scene.pulls();

        let gets = scene.gateway.seen("GET", &scene.layer);
        let ranges: Vec<_> = gets.iter().map(|request| request.header("range")).collect();
        let last = if honours_ranges { "bytes=100000-" } else { "bytes=50000-" };
        assert_eq!(ranges, [None, Some("bytes=50000-"), Some(last)]);
    }
}

#[test]
fn an_upload_that_is_cut_or_forgotten_starts_again_unless_it_arrived() {
    require!("docker-registry", "crane");
    let uploads = Counter::default();
    let scene = Scene::new(move |request, registry| {
        is_layer_upload(request).then(|| match uploads.next() {
            0 => Response::new(500).ending(Ending::Silent),
            1 => Response::new(404),
            _ => request.forward(registry).ending(Ending::Silent),
        })
    });

    scene.pushes();

    assert_eq!(scene.gateway.all_seen().iter().filter(|it| is_layer_upload(it)).count(), 3);
}

#[test]
fn a_registry_may_leave_out_the_digest_header_and_its_warning_is_shown_once() {
    require!("docker-registry", "crane");
    let scene = Scene::new(|request, registry| {
        let response = request.forward(registry).without("docker-content-digest");
        Some(response.with("warning", r#"299 - "this registry is moving""#))
    });
    scene.lab.write("bases", scene.gateway.name("base"));
    let overlay = format!("overlay tool.toml --bases bases --to {}", scene.gateway.name("app"));

    let first = scene.lab.ohpack(&overlay);

    assert_eq!(first.exits(0).stderr.matches("this registry is moving").count(), 1);
    assert!(scene.lab.ohpack(&overlay).ok().starts_with("unchanged"));
}

#[test]
fn a_web_server_and_an_obsolete_manifest_are_named_as_such() {
    let lab = Lab::new();
    let serving = |body: &'static str| Gateway::start(move |_| Response::new(200).body(body));
    let looping = Gateway::start(|request| {
        Response::new(if request.target == "/v2/" { 200 } else { 307 }).with("location", "again")
    });
    for (gateway, said) in [
        (serving("<html>"), "neither a manifest nor an index"),
        (serving(r#"{"schemaVersion": 1}"#), "schema 1"),
        (Gateway::start(|_| Response::new(404)), "is not a registry"),
        (looping, "redirected more than"),
    ] {
        lab.ohpack(&format!("ls {}", gateway.name("app"))).fails_with(&[said]);
    }
}

#[test]
fn a_mount_that_keeps_failing_becomes_an_upload() {
    require!("docker-registry", "crane");
    let busy = || Response::new(500).with("retry-after", 0);
    Scene::new(move |request, _| request.is("POST", "mount=").then(busy)).pushes();
}
