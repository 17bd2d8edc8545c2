//! What is taken from the host's apt files: mirrors, proxies, logins and certificates.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Stdio;

use super::apt::{GREETING, VERSION};
use super::project::{Project, require_mirror};
use super::server::{self, SECRET};
use crate::distribute::gateway::{Counter, Ending, Gateway, Request, Response};
use crate::execute::lab::Background;
use crate::harness::waiting::eventually;
use crate::harness::{OHPACK, Ran, require, run};

/// Runs ohpack with no program at hand, on a host whose files are those in `host`.
pub fn on_host(project: &Project, arguments: &str) -> Ran {
    let config = project.write("apt.conf", format!("Dir \"{}\";", project.path("host").display()));
    let mut command = project.command(OHPACK);
    command.env("APT_CONFIG", config).env("PATH", "/nowhere");
    if project.path("host/etc/os-release").exists() {
        command.env_remove("OHPACK_APT_MIRROR");
    }
    run(command.args(shlex::split(arguments).unwrap()))
}

pub fn serve(root: PathBuf) -> Gateway {
    Gateway::start(move |request| file(root.join(&request.target[1..])))
}

fn file(path: PathBuf) -> Response {
    std::fs::read(path).map_or(Response::new(404), |body| Response { body, ..Response::new(200) })
}

/// A Debian host with this mirror in its sources.
fn with_source(url: &str, project: &Project) {
    project.write("host/etc/os-release", "ID=debian\nVERSION_CODENAME=trixie\n");
    let source =
        format!("\u{feff}Types: deb\r\nURIs: {url}\r\nSuites: trixie\r\nComponents: main\r\n");
    project.write("host/etc/apt/sources.list.d/debian.sources", source);
}

#[test]
fn a_host_without_apt_is_asked_for_one_line() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project.write("host/etc/os-release", "ID=fedora\n");
    on_host(&project, "build").fails_with(&["names no mirror of debian", "`mirror = \""]);

    project.recipe(&format!("{GREETING}apt.mirror = 'mirror'"));
    on_host(&project, "build -o oci:image").ok();
    assert_eq!(project.cat(VERSION), "1.0\n");
}

#[test]
fn the_hosts_proxy_is_asked_for_whole_urls_with_its_login() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    let root = project.path("mirror");
    let proxy = Gateway::start(move |request| {
        let is_known = request.header("proxy-authorization") == Some("Basic bWU6aHVudGVyMg==")
            && request.header("host") == Some("mirror.invalid");
        match request.target.strip_prefix("http://mirror.invalid/") {
            Some(path) if is_known => file(root.join(path)),
            _ => Response::new(407),
        }
    });
    with_source("http://mirror.invalid", &project);
    let setting =
        |user| format!("Acquire::http {{ Proxy \"http://{user}:{SECRET}@{}\"; }};", proxy.host);

    project.write("host/etc/apt/apt.conf.d/01proxy", setting("you"));
    assert!(!on_host(&project, "build -v").fails_with(&["407"]).stderr.contains(SECRET));

    project.write("host/etc/apt/apt.conf.d/01proxy", setting("me"));
    project.write("host/etc/apt/apt.conf.d/02proxy.bak", setting("you"));
    on_host(&project, "build -o oci:image").ok();
    assert_eq!(project.cat(VERSION), "1.0\n");
}

#[test]
fn the_hosts_proxy_may_be_socks() {
    require_mirror!();
    require!("microsocks");
    let project = Project::with_mirror(GREETING);
    let mirror = serve(project.path("mirror"));
    // This leads to loopback too, but by a name that is not exempt from proxies.
    with_source(&format!("http://{}", mirror.host.replace("127.0.0.1", "0.0.0.0")), &project);

    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let setting = format!("Acquire::http::Proxy \"socks5h://{address}\";");
    project.write("host/etc/apt/apt.conf.d/01proxy", setting);
    let mut command = project.command("microsocks");
    command.args(["-i", "127.0.0.1", "-p", &address.port().to_string()]).stderr(Stdio::null());
    let proxy = Background(command.spawn().unwrap());
    eventually("the proxy listens", || TcpStream::connect(address).is_ok());

    on_host(&project, "lock").ok();
    drop(proxy);
    on_host(&project, "lock --update").exits(1);
}

#[test]
fn a_login_comes_from_auth_conf() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    let url = server::serve(project.path("mirror"));
    let address = url.rsplit('@').next().unwrap();
    with_source(&format!("http://{address}"), &project);
    let login = |machine: &str| format!("machine {machine}\nlogin builder password {SECRET}@/\n");

    // Without a scheme, it is not for plain HTTP.
    project.write("host/etc/apt/auth.conf", login(address));
    on_host(&project, "build").fails_with(&["401", "auth.conf"]);
    project.write("host/etc/apt/auth.conf.d/mirror.conf", login(&format!("http://{address}")));
    assert!(!on_host(&project, "build -v -o oci:image").exits(0).stderr.contains(SECRET));
}

#[test]
fn a_redirect_is_followed_without_the_login_and_a_cut_download_is_repeated() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    let (root, attempts) = (project.path("mirror"), Counter::default());
    let store = Gateway::start(move |request| {
        let is_cut = request.is("GET", "greeting") && attempts.next() == 0;
        file(root.join(&request.target[1..])).ending(if is_cut {
            Ending::Cut(9)
        } else {
            Ending::Whole
        })
    });
    let there = store.host.clone();
    let front = Gateway::start(move |request| {
        Response::new(302).with("location", format!("http://{there}{}", request.target))
    });

    project.build(&format!("--set apt.mirror=http://me:{SECRET}@{}", front.host));
    let has_login = |request: &Request| request.header("authorization").is_some();
    assert!(front.all_seen().iter().all(has_login) && !store.all_seen().iter().any(has_login));
    assert_eq!(store.seen("GET", "greeting").len(), 2);
}

#[test]
fn https_goes_through_a_tunnel_with_the_hosts_authority() {
    require_mirror!();
    require!("openssl", "python3");
    let project = Project::with_mirror(GREETING);
    project
        .sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mirror -keyout key \
             -out ca.pem -addext subjectAltName=DNS:mirror.invalid -addext basicConstraints=CA:FALSE")
        .ok();
    let script = "import http.server as h, os, ssl, sys, threading
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain('ca.pem', 'key')
os.chdir('mirror')
server = h.ThreadingHTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler)
server.socket = tls.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()";
    let mut command = project.command("python3");
    let piped = std::process::Stdio::piped;
    command.args(["-c", script]).stdin(piped()).stdout(piped()).stderr(std::process::Stdio::null());
    let (mut server, mut port) = (command.spawn().unwrap(), String::new());
    std::io::BufRead::read_line(
        &mut std::io::BufReader::new(server.stdout.take().unwrap()),
        &mut port,
    )
    .unwrap();

    let address = format!("127.0.0.1:{}", port.trim());
    let proxy = Gateway::start(move |_| Response::new(200).ending(Ending::Tunnel(address.clone())));
    with_source("https://mirror.invalid", &project);
    project.write(
        "host/etc/apt/apt.conf",
        format!("Acquire::https::Proxy \"http://{}\";", proxy.host),
    );
    on_host(&project, "lock").fails_with(&["certificate"]);

    project
        .write("host/etc/apt/apt.conf.d/ca", "Acquire::https::mirror.invalid::CaInfo \"ca.pem\";");
    on_host(&project, "lock").ok();
    assert!(!proxy.seen("CONNECT", "mirror.invalid:443").is_empty());
    server.wait().unwrap();
}
