//! Passwords, tokens, credential helpers, certificates and proxies.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine as _};
use serde_json::{Value, json};

use super::gateway::{Counter, Ending, Gateway, Request, Response};
use super::lab::{Lab, column, noise};
use crate::harness::registry::{PASSWORD, REMOTE_NAME, Registry, USER, auth_field};
use crate::harness::require;

const IDENTITY_TOKEN: &str = "an-identity-token";

/// A registry that wants signed tokens, and a service that grants what is asked to those it knows.
fn token_registry(lab: &Lab) -> (Registry, Gateway) {
    lab.sh("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=tokens -keyout tokens.key -out tokens.pem").ok();
    let pem = lab.read("tokens.pem");
    let certificate: String = pem.lines().filter(|line| !line.starts_with("--")).collect();
    let key = lab.path("tokens.key");

    let serial = Counter::default();
    let service = Gateway::start(move |request| {
        let password = format!("Basic {}", auth_field(PASSWORD));
        let has_identity = request.parameters("refresh_token") == [IDENTITY_TOKEN];
        if request.header("authorization") != Some(&password) && !has_identity {
            return Response::new(401);
        }

        let header = json!({"typ": "JWT", "alg": "RS256", "x5c": [certificate]});
        let parts = [header, claims(request, serial.next())];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let sign = r#"printf %s "$0" | openssl dgst -sha256 -sign "$1""#;
        let output =
            std::process::Command::new("sh").args(["-c", sign, &signed]).arg(&key).output();
        let token = format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(output.unwrap().stdout));
        let field = if has_identity { "access_token" } else { "token" };
        Response::new(200).body(json!({field: token, "expires_in": 300}))
    });

    let realm = format!("http://{}/token", service.host);
    let bundle = lab.path("tokens.pem");
    let token =
        json!({"realm": realm, "service": "lab", "issuer": "lab", "rootcertbundle": bundle});
    (Registry::with(json!({}), json!({"token": token})), service)
}

fn claims(request: &Request, serial: usize) -> Value {
    let grant = |scope: &str| {
        let parts: Vec<&str> = scope.split(':').collect();
        let actions: Vec<&str> = parts[2].split(',').collect();
        json!({"type": parts[0], "name": parts[1], "actions": actions})
    };
    let access: Vec<Value> =
        request.parameters("scope").join(" ").split_whitespace().map(grant).collect();
    let audience = request.parameters("service").concat();
    json!({"iss": "lab", "aud": audience, "exp": i32::MAX, "jti": serial.to_string(), "access": access})
}

/// Has skopeo fetch all of an image: crane does not talk to a token service on loopback.
fn fetched_layers(lab: &Lab, name: &str) -> Vec<String> {
    let copy = format!("skopeo copy --quiet --src-tls-verify=false docker://{name} dir:fetched");
    column(&lab.sh(&format!("{copy} && cat fetched/manifest.json")).json()["layers"], "digest")
}

fn helper(lab: &Lab, name: &str, script: &str) {
    lab.write(
        &format!("bin/docker-credential-{name}"),
        format!("#!/bin/sh\nread -r server\n{script}\n"),
    );
    lab.sh("chmod +x bin/*").ok();
}

#[test]
fn tls_needs_a_trusted_ca_or_an_opt_out_for_that_registry() {
    require!("docker-registry", "openssl", "crane", "skopeo");
    let lab = Lab::new();
    let registry = Registry::secured(&lab);
    let (host, image) = (&registry.host, registry.name("app"));
    lab.log_in(host);
    let push = format!("$OHPACK build tool.toml -o {image}");

    lab.sh(&push).fails_with(&["UnknownIssuer", "--ca-file"]);
    lab.sh(&format!("{push} --insecure-registry other.test")).fails_with(&["UnknownIssuer"]);
    lab.sh(&format!("{push} --ca-file tool.toml")).fails_with(&["tool.toml holds no certificate"]);

    lab.sh(&format!("{push} --ca-file ca.pem")).ok();
    lab.sh(&format!("{push} --insecure-registry {host}")).ok();
    lab.sh(&format!("SSL_CERT_FILE=ca.pem {push}")).ok();
    let installed = format!("home/.config/containers/certs.d/{host}");
    lab.write(&format!("{installed}/ca.crt"), lab.read("ca.pem"));
    lab.sh(&push).ok();

    let said = lab.sh(&format!("SSL_CERT_FILE=ca.pem crane validate --remote {image}")).ok();
    assert!(said.starts_with("PASS"));
    lab.sh(&format!("skopeo copy --src-cert-dir {installed} docker://{image} oci:copied:1")).ok();
}

#[test]
fn credentials_are_found_where_docker_and_podman_keep_them() {
    require!("docker-registry", "openssl");
    let lab = Lab::new();
    let registry = Registry::secured(&lab);
    let host = &*registry.host;
    let push = |variables: &str| {
        let build = format!("build tool.toml --ca-file ca.pem -o {host}/team/app");
        lab.sh(&format!("PATH=$PWD/bin:$PATH {variables} $OHPACK {build}"))
    };
    let (right, wrong) =
        (json!({"auth": auth_field(PASSWORD)}), json!({"auth": auth_field("stale")}));
    let answer = json!({"Username": USER, "Secret": PASSWORD});
    helper(&lab, "knowing", &format!(r#"[ "$1 $server" = "get {host}" ] && echo '{answer}'"#));
    helper(&lab, "empty", "echo 'credentials not found in native keychain'; exit 1");
    helper(&lab, "locked", "echo 'the vault is locked' >&2; exit 1");

    for config in [
        json!({"auths": {host: {"username": USER, "password": PASSWORD, "identitytoken": ""}}}),
        json!({"auths": {format!("https://{host}/v1/"): right}, "credsStore": ""}),
        json!({"auths": {host: wrong}, "credsStore": "knowing"}),
        json!({"credHelpers": {host: "knowing"}, "credsStore": "locked"}),
    ] {
        lab.configure(config);
        push("").ok();
    }

    for (config, said) in [
        (json!({"credsStore": "empty"}), "no credentials were found"),
        (json!({"credsStore": "locked"}), "the vault is locked"),
        (json!({"credsStore": "absent"}), "docker-credential-absent could not be run"),
        (json!({"auths": {host: wrong}}), "config.json do not allow this"),
        (json!({"auths": {host: "stale"}}), "config.json is not a valid credential file"),
    ] {
        lab.configure(config);
        let ran = push("");
        assert!(!ran.fails_with(&[said]).stderr.contains("stale"));
        assert!(!ran.stderr.contains(&auth_field("stale")));
    }

    lab.configure(json!({"credsStore": "empty"}));
    let of_podman = json!({"auths": {host: wrong, format!("{host}/team"): right}});
    lab.write("run/containers/auth.json", of_podman.to_string());
    push("XDG_RUNTIME_DIR=run").ok();
    push("REGISTRY_AUTH_FILE=run/containers/auth.json").ok();
}

#[test]
fn tokens_cover_pulls_pushes_and_mounts_for_a_password_or_an_identity_token() {
    require!("docker-registry", "openssl", "skopeo");
    let lab = Lab::new();
    let (registry, service) = token_registry(&lab);
    let (host, base) = (&*registry.host, registry.name("base"));
    lab.log_in(host);
    lab.write("root/etc/name", "base");
    lab.ohpack(&format!("build tool.toml --base rootfs:root -o {base}")).ok();
    let layer = fetched_layers(&lab, &base).remove(0);

    lab.build(&base, &registry.name("one")).ok();
    assert_eq!(fetched_layers(&lab, &registry.name("one"))[0], layer);

    let placeholder = BASE64_STANDARD.encode("<token>:");
    lab.configure(json!({"auths": {host: {"auth": placeholder, "identitytoken": IDENTITY_TOKEN}}}));
    lab.build(&base, &registry.name("two")).ok();
    assert!(!service.seen("POST", "/token").is_empty());
    assert_eq!(registry.count("POST", &format!("mount={layer}&from=base 201")), 2);

    lab.configure(json!({}));
    lab.build(&base, &registry.name("three")).fails_with(&["401", "no credentials were found"]);
}

#[test]
fn a_token_that_expires_during_a_push_is_renewed() {
    require!("docker-registry", "openssl", "skopeo");
    let lab = Lab::new();
    let (registry, _service) = token_registry(&lab);
    let expired = Arc::new(Mutex::new(Vec::new()));
    let revoked = expired.clone();

    // The token in hand expires just as the layer is sent, and the next just as the manifest is.
    let (layers, manifests) = (Counter::default(), Counter::default());
    let gateway = Gateway::before(&registry.host, move |request, registry| {
        let token = request.header("authorization")?.to_owned();
        let mut revoked = revoked.lock().unwrap();
        if request.body.len() > 100_000 && layers.next() == 0
            || request.is("PUT", "/manifests/") && manifests.next() == 0
        {
            revoked.push(token.clone());
        }
        let (method, target) = (request.method.clone(), request.target.clone());
        let bare = Request { method, target, headers: Vec::new(), body: Vec::new() };
        revoked.contains(&token).then(|| bare.forward(registry))
    });
    lab.log_in(&gateway.host);

    lab.build("scratch", &gateway.name("app")).ok();

    assert_eq!(expired.lock().unwrap().len(), 2);
    lab.log_in(&registry.host);
    assert!(!fetched_layers(&lab, &registry.name("app")).is_empty());
}

#[test]
fn credentials_follow_neither_a_redirect_nor_an_upload_to_another_host() {
    require!("docker-registry", "crane");
    let (lab, registry) = (Lab::new(), Registry::open());
    let layer = lab.native_base(&registry.name("base"), "base");
    let storage = Gateway::before(&registry.host, |_, _| None);
    let elsewhere = format!("http://{}", storage.host);
    let gateway = Gateway::before(&registry.host, move |request, registry| {
        if request.header("authorization").is_none() {
            return Some(Response::new(401).with("www-authenticate", r#"Basic realm="lab""#));
        }
        if request.is("GET", "/blobs/") {
            return Some(
                Response::new(307).with("location", format!("{elsewhere}{}", request.target)),
            );
        }
        let response = request.is("POST", "/uploads/").then(|| request.forward(registry))?;
        let location = response.header("location")?;
        let moved = format!("{elsewhere}{}", &location[location.find("/v2/")?..]);
        Some(response.with("location", moved))
    });
    lab.log_in(&gateway.host);

    assert!(lab.ohpack(&format!("cat {} /data", gateway.name("base"))).ok() == noise("base"));
    lab.build("scratch", &gateway.name("app")).ok();

    assert_eq!(storage.seen("GET", &layer).len(), 1);
    assert!(!storage.seen("PUT", "/uploads/").is_empty());
    assert!(storage.all_seen().iter().all(|request| request.header("authorization").is_none()));
}

/// A proxy that leads every name to one local address, and the variable that selects it.
fn proxy_to(host: &str) -> (Gateway, String) {
    let host = host.to_owned();
    let proxy = Gateway::start(move |_| Response::new(200).ending(Ending::Tunnel(host.clone())));
    let variable = format!("HTTPS_PROXY=http://{}", proxy.host);
    (proxy, variable)
}

#[test]
fn a_proxy_carries_all_but_loopback() {
    require!("docker-registry", "openssl");
    let lab = Lab::new();
    let registry = Registry::secured(&lab);
    let (proxy, variable) = proxy_to(&registry.host);
    let push = format!("{variable} $OHPACK build tool.toml --ca-file ca.pem -o");

    lab.log_in(&registry.host);
    lab.sh(&format!("{push} {}", registry.name("near"))).ok();
    assert!(proxy.all_seen().is_empty());

    lab.log_in(REMOTE_NAME);
    lab.sh(&format!("{push} {REMOTE_NAME}/far")).ok();
    assert!(!proxy.seen("CONNECT", &format!("{REMOTE_NAME}:443")).is_empty());
    assert_eq!(registry.count("PUT", "/v2/far/manifests/latest 201"), 1);
}

#[test]
fn plain_http_is_automatic_on_loopback_only() {
    require!("docker-registry");
    let (lab, registry) = (Lab::new(), Registry::open());
    let (_proxy, variable) = proxy_to(&registry.host);
    let push = format!("{variable} $OHPACK build tool.toml -o {REMOTE_NAME}/app");

    lab.sh(&push).fails_with(&[&format!("--insecure-registry {REMOTE_NAME}")]);
    assert_eq!(registry.requests(), [""; 0]);
    lab.sh(&format!("OHPACK_INSECURE_REGISTRIES=other.test,{REMOTE_NAME} {push}")).ok();

    let challenge = format!(r#"Bearer realm="http://{REMOTE_NAME}/token""#);
    let luring = Gateway::start(move |_| Response::new(401).with("www-authenticate", &challenge));
    lab.log_in(&luring.host);
    lab.sh(&format!("{variable} $OHPACK ls {}", luring.name("app"))).fails_with(&["not HTTPS"]);
    assert_eq!(registry.count("GET", "/token"), 0);
}

#[test]
fn the_log_shows_each_request_and_no_password_or_token() {
    require!("docker-registry", "openssl");
    let lab = Lab::new();
    let (registry, service) = token_registry(&lab);
    let gateway = Gateway::before(&registry.host, |_, _| None);
    let host = &*gateway.host;
    let push = |name: &str| {
        let build = format!("$OHPACK -vv build tool.toml -o {host}/{name}");
        lab.sh(&format!("PATH=$PWD/bin:$PATH {build}")).exits(0).stderr.clone()
    };

    lab.log_in(host);
    let mut log = push("with-password");
    helper(
        &lab,
        "vault",
        &format!(r#"echo '{{"Username": "<token>", "Secret": "{IDENTITY_TOKEN}"}}'"#),
    );
    lab.configure(json!({"credsStore": "vault"}));
    log += &push("with-token");

    let expected = [
        format!("GET http://{}/token: 200 OK in ", service.host),
        format!("POST http://{}/token: 200 OK in ", service.host),
        format!("PUT http://{host}/v2/with-token/manifests/latest: 201 Created in "),
        "running docker-credential-vault".to_owned(),
        "cache hit: ".to_owned(),
        "cache miss: ".to_owned(),
    ];
    expected.iter().for_each(|line| assert!(log.contains(line), "{line:?} is not in: {log}"));

    let requests = gateway.all_seen();
    let granted =
        requests.iter().filter_map(|it| it.header("authorization")?.strip_prefix("Bearer "));
    let tokens: Vec<&str> = granted.collect();
    assert!(!tokens.is_empty());

    let login = format!("{USER}:{PASSWORD}");
    for secret in tokens.into_iter().chain([PASSWORD, &login, IDENTITY_TOKEN]) {
        assert!(!log.contains(secret), "{log}");
        assert!(!log.contains(BASE64_STANDARD.encode(secret).trim_end_matches('=')), "{log}");
    }
    assert!(!log.contains('?'), "a query was logged: {log}");
}
