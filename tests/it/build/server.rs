//! A web server on loopback that serves a directory to one user.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::project::Project;

/// The part of the password that is spelt the same in a URL and out of it.
pub const SECRET: &str = "hunter2";

/// Returns the server's URL, with the credentials in it. It ends with the tests.
pub fn serve(root: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let _ = answer(stream, &root);
        }
    });
    format!("http://builder:{SECRET}%40%2F@{address}")
}

fn answer(mut stream: TcpStream, root: &Path) -> io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let target = head.first().and_then(|line| line.split([' ', '?']).nth(1)).unwrap_or_default();
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("builder:{SECRET}@/")));

    let (status, body) = match std::fs::read(root.join(target.trim_start_matches('/'))) {
        _ if !head.iter().any(|line| line.ends_with(&login)) => ("401 Unauthorized", Vec::new()),
        Ok(body) => ("200 OK", body),
        Err(_) => ("404 Not Found", Vec::new()),
    };
    let length = body.len();
    write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n")?;
    stream.write_all(&body)
}

/// Locks and builds the recipe, and looks for the password wherever it could have been left.
pub fn assert_builds_without_leaking(project: &Project) {
    project
        .sh("strace -f --seccomp-bpf -e trace=execve -s 4096 -o commands \
               sh -c '$OHPACK lock && $OHPACK build --locked -o oci:image' >log 2>&1 || { cat log; false; }
             $OHPACK extract oci:image extracted")
        .ok();
    let search = format!("grep -rl {SECRET} commands log ohpack.lock image extracted cache");
    assert_eq!(project.sh(&search).exits(1).stdout, "");
}
