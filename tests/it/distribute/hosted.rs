//! Bases in one registry and results in another, each behind a gateway that a test scripts.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, RwLock};

use serde_json::{Value, json};

use super::gateway::{Gateway, Request, Response};
use super::lab::{LAYER_SIZE, Lab, NATIVE, column, noise};
use crate::harness::Ran;
use crate::harness::registry::Registry;
use crate::inspection::fixture::{digest, gzip, tar};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

type Script = Arc<dyn Fn(&Request, &str) -> Option<Response> + Send + Sync>;

/// A real registry, and the way to it.
pub struct Service {
    pub registry: Registry,
    pub gateway: Gateway,
    script: Arc<RwLock<Script>>,
}

impl Service {
    pub fn new() -> Self {
        let registry = Registry::open();
        let script: Arc<RwLock<Script>> = Arc::new(RwLock::new(Arc::new(|_, _| None)));
        let shared = script.clone();
        let gateway = Gateway::before(&registry.host, move |request, registry| {
            let script = shared.read().unwrap().clone();
            script(request, registry)
        });
        Self { registry, gateway, script }
    }

    /// From now on. What was seen until now is forgotten.
    pub fn behave(
        &self,
        script: impl Fn(&Request, &str) -> Option<Response> + Send + Sync + 'static,
    ) {
        *self.script.write().unwrap() = Arc::new(script);
        self.gateway.forget();
    }

    /// The digest and size of each layer that was uploaded.
    pub fn uploaded(&self) -> Vec<(String, usize)> {
        let uploads = self.gateway.seen("PUT", "/blobs/uploads/").into_iter();
        let named = uploads.map(|it| (it.parameters("digest").concat(), it.body.len()));
        named.filter(|(_, size)| *size > LAYER_SIZE / 2).collect()
    }

    pub fn uploaded_bytes(&self) -> usize {
        self.uploaded().iter().map(|(_, size)| size).sum()
    }

    #[track_caller]
    pub fn assert_each_layer_came_once(&self) {
        let uploaded = self.uploaded();
        assert_eq!(BTreeSet::from_iter(&uploaded).len(), uploaded.len(), "{uploaded:?}");
    }

    /// Pushes `taskN:v1` for each N: a layer that all share, and one of its own.
    pub fn seed(&self, numbers: Range<usize>, as_index: bool) {
        for number in numbers {
            let path = format!("/v2/task{number}");
            let layers = [("common", "common".to_owned()), ("data", number.to_string())]
                .map(|(name, seed)| tar().file(name, noise(&seed)).finish());
            let platform = json!({"os": "linux", "architecture": &NATIVE["linux/".len()..]});
            let mut config = platform.clone();
            config["rootfs"] = json!({"type": "layers", "diff_ids": layers.clone().map(digest)});

            let blob = |kind: &str, bytes| self.put_blob(&path, kind, bytes);
            let manifest = json!({
                "schemaVersion": 2,
                "mediaType": MANIFEST,
                "config": blob("config.v1+json", config.to_string().into_bytes()),
                "layers": layers.map(|layer| blob("layer.v1.tar+gzip", gzip(&layer))),
            });
            let mut listed = self.put_manifest(&path, &manifest);
            if as_index {
                listed["platform"] = platform;
                let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": [listed]});
                self.put_manifest(&path, &index);
            }
        }
    }

    fn put_blob(&self, path: &str, kind: &str, bytes: Vec<u8>) -> Value {
        let opened = self.send("POST", format!("{path}/blobs/uploads/"), "", Vec::new());
        let location = opened.header("location").unwrap();
        let session = &location[location.find("/v2/").unwrap()..];
        let descriptor = describe(&format!("application/vnd.oci.image.{kind}"), &bytes);
        self.send("PUT", format!("{session}&digest={}", digest(&bytes)), "", bytes);
        descriptor
    }

    fn put_manifest(&self, path: &str, manifest: &Value) -> Value {
        let (media_type, bytes) = (manifest["mediaType"].as_str().unwrap(), manifest.to_string());
        self.send("PUT", format!("{path}/manifests/v1"), media_type, bytes.clone().into());
        describe(media_type, bytes.as_bytes())
    }

    fn send(&self, method: &str, target: String, media_type: &str, body: Vec<u8>) -> Response {
        let (host, length) = (&*self.registry.host, body.len().to_string());
        let headers = [("host", host), ("content-type", media_type), ("content-length", &length)];
        let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned())).to_vec();
        let response = Request { method: method.into(), target, headers, body }.forward(host);
        assert!(response.status < 300, "{}", String::from_utf8_lossy(&response.body));
        response
    }
}

fn describe(media_type: &str, bytes: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": digest(bytes), "size": bytes.len()})
}

/// An error in the distribution specification's form.
pub fn refusal(status: u16, code: &str, message: &str) -> Response {
    Response::new(status).body(json!({"errors": [{"code": code, "message": message}]}))
}

pub struct Hosted {
    pub lab: Lab,
    pub hub: Service,
    pub target: Service,
}

impl Hosted {
    pub fn with_bases(count: usize) -> Self {
        let hosted = Self { lab: Lab::new(), hub: Service::new(), target: Service::new() };
        hosted.hub.seed(0..count, false);
        hosted.list(0..count);
        hosted
    }

    pub fn list(&self, numbers: impl Iterator<Item = usize>) {
        let names = numbers.map(|number| self.hub.gateway.name(&format!("task{number}:v1\n")));
        self.lab.write("bases", names.collect::<String>());
    }

    /// As in CI: with an empty cache, and no results file.
    pub fn overlay(&self, flags: &str) -> Ran {
        self.overlay_to("agent/{name}:{tag}", flags)
    }

    pub fn overlay_to(&self, template: &str, flags: &str) -> Ran {
        let to = self.target.gateway.name(template);
        self.lab.sh(&format!(
            "rm -rf cache; exec $OHPACK overlay tool.toml --bases bases --to {to} --json {flags}"
        ))
    }

    #[track_caller]
    pub fn validate(&self, number: usize) {
        self.lab.validate(&self.target.registry.name(&format!("agent/task{number}:v1")));
    }
}

/// What `overlay --json` printed, whatever its exit status.
pub fn report(ran: &Ran) -> Value {
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr))
}

pub fn count(ran: &Ran, status: &str) -> usize {
    column(&report(ran)["results"], "status").iter().filter(|it| *it == status).count()
}
