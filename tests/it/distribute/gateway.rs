//! An HTTP server on loopback that a test scripts, to put in front of the real registry the faults
//! that it will not show on demand.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// The first byte of a TLS handshake.
const TLS_RECORD: u8 = 0x16;

type Headers = Vec<(String, String)>;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub target: String,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Request {
    pub fn is(&self, method: &str, part_of_target: &str) -> bool {
        self.method == method && self.target.contains(part_of_target)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        find(&self.headers, name)
    }

    /// The values of a parameter of the query, or of the form in a POST.
    pub fn parameters(&self, name: &str) -> Vec<String> {
        let query = self.target.split_once('?').map_or(&self.body[..], |(_, it)| it.as_bytes());
        let pairs = url::form_urlencoded::parse(query);
        pairs.filter(|(key, _)| key == name).map(|(_, value)| value.into_owned()).collect()
    }

    /// Keeps the `Host` header, so that the registry's `Location` leads back to the gateway.
    pub fn forward(&self, host: &str) -> Response {
        let mut reader = BufReader::new(self.send(host, &self.body));
        let (start, headers) = read_head(&mut reader).unwrap();
        let mut body = Vec::new();
        reader.read_to_end(&mut body).unwrap();
        Response { status: start[1].parse().unwrap(), headers, body, ending: Ending::Whole }
    }

    /// Forwards only the first `length` bytes of the body, and waits for the registry to give up.
    pub fn forward_cut(&self, host: &str, length: usize) {
        let mut stream = self.send(host, &self.body[..length]);
        let _ = stream.shutdown(Shutdown::Write);
        let _ = io::copy(&mut stream, &mut io::sink());
    }

    fn send(&self, host: &str, body: &[u8]) -> TcpStream {
        let mut stream = TcpStream::connect(host).unwrap();
        let start = format!("{} {} HTTP/1.0", self.method, self.target);
        stream.write_all(&[head(&start, &self.headers).as_bytes(), body].concat()).unwrap();
        stream
    }
}

pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
    pub ending: Ending,
}

pub enum Ending {
    Whole,
    /// After this many bytes of the body.
    Cut(usize),
    /// After this many bytes of the body, nothing more comes until the client hangs up.
    Stalled(usize),
    /// Before any answer.
    Silent,
    /// The connection is joined to this address, as after a proxy's `CONNECT`.
    Tunnel(String),
}

impl Response {
    pub fn new(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Vec::new(), ending: Ending::Whole }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        find(&self.headers, name)
    }

    pub fn without(mut self, name: &str) -> Self {
        self.headers.retain(|(key, _)| key != name);
        self
    }

    pub fn with(self, name: &str, value: impl ToString) -> Self {
        let mut response = self.without(name);
        response.headers.push((name.to_owned(), value.to_string()));
        response
    }

    pub fn body(self, body: impl ToString) -> Self {
        Self { body: body.to_string().into_bytes(), ..self.without("content-length") }
    }

    pub fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }
}

pub struct Gateway {
    pub host: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Gateway {
    pub fn start(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::listen(usize::MAX, answer)
    }

    /// A proxy that answers a larger body with 413, and hangs up without reading it.
    pub fn with_body_limit(host: &str, limit: usize) -> Self {
        let host = host.to_owned();
        Self::listen(limit, move |request| request.forward(&host))
    }

    fn listen(limit: usize, answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let gateway =
            Self { host: listener.local_addr().unwrap().to_string(), seen: Arc::default() };
        let seen = gateway.seen.clone();
        let answer = Arc::new(move |request: &Request| {
            seen.lock().unwrap().push(request.clone());
            answer(request)
        });

        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let answer = answer.clone();
                std::thread::spawn(move || serve(stream, limit, &*answer));
            }
        });
        gateway
    }

    /// Forwards to the registry at `host` whatever `intercept` does not answer.
    pub fn before(
        host: &str,
        intercept: impl Fn(&Request, &str) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let host = host.to_owned();
        Self::start(move |request| {
            intercept(request, &host).unwrap_or_else(|| request.forward(&host))
        })
    }

    pub fn name(&self, path: &str) -> String {
        format!("{}/{path}", self.host)
    }

    pub fn seen(&self, method: &str, part_of_target: &str) -> Vec<Request> {
        let seen = self.seen.lock().unwrap();
        seen.iter().filter(|request| request.is(method, part_of_target)).cloned().collect()
    }

    pub fn forget(&self) {
        self.seen.lock().unwrap().clear();
    }

    pub fn all_seen(&self) -> Vec<Request> {
        self.seen.lock().unwrap().clone()
    }
}

/// Counts calls, for a fault that strikes only so often.
#[derive(Default)]
pub struct Counter(AtomicUsize);

impl Counter {
    /// 0 the first time.
    pub fn next(&self) -> usize {
        self.0.fetch_add(1, Ordering::SeqCst)
    }
}

fn serve(
    mut stream: TcpStream,
    limit: usize,
    answer: &dyn Fn(&Request) -> Response,
) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    if reader.fill_buf()?.first() == Some(&TLS_RECORD) {
        return stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
    }
    let (start, headers) = read_head(&mut reader)?;
    let length = find(&headers, "content-length").map_or(0, |it| it.parse().unwrap());
    if length > limit {
        let refusal = "HTTP/1.1 413 Too Large\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
        return stream.write_all(refusal.as_bytes());
    }
    if find(&headers, "expect").is_some() {
        stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
    }
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;

    let request = Request { method: start[0].clone(), target: start[1].clone(), headers, body };
    let mut response = answer(&request).with("connection", "close");
    if response.header("content-length").is_none() {
        let length = response.body.len();
        response = response.with("content-length", length);
    }

    let head = head(&format!("HTTP/1.1 {} Scripted", response.status), &response.headers);
    if request.method == "HEAD" {
        response.body.clear();
    }
    match response.ending {
        Ending::Whole => stream.write_all(&[head.as_bytes(), &response.body].concat()),
        Ending::Cut(at) => stream.write_all(&[head.as_bytes(), &response.body[..at]].concat()),
        Ending::Stalled(at) => {
            stream.write_all(&[head.as_bytes(), &response.body[..at]].concat())?;
            io::copy(&mut reader, &mut io::sink()).map(drop)
        }
        Ending::Silent => Ok(()),
        Ending::Tunnel(address) => tunnel(stream, TcpStream::connect(address)?),
    }
}

fn tunnel(mut client: TcpStream, server: TcpStream) -> io::Result<()> {
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write))
    };
    std::thread::scope(|scope| {
        scope.spawn(|| pump(&server, &client));
        pump(&client, &server)
    })
}

fn read_head(reader: &mut impl BufRead) -> io::Result<(Vec<String>, Headers)> {
    let mut lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let start = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let header = |line: String| {
        line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
    };
    Ok((start.split(' ').map(str::to_owned).collect(), lines.filter_map(header).collect()))
}

fn head(start: &str, headers: &Headers) -> String {
    let lines = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
    format!("{start}\r\n{}\r\n", lines.collect::<String>())
}

fn find<'a>(headers: &'a Headers, name: &str) -> Option<&'a str> {
    headers.iter().find(|(key, _)| key == name).map(|(_, value)| &**value)
}
