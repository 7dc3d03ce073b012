//! Downloads, from servers of our own on this machine.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use convscope::base::progress::Progress;
use convscope::model::import::{DownloadError, Hub, Repository};
use tempfile::TempDir;

use super::model_path;
use crate::cli::Outcome;
use crate::fixture::data;

const WEIGHTS: &str = "model.safetensors";

/// What the server does with a request.
#[derive(Clone, Debug, PartialEq)]
enum Serving {
    Whole,
    /// Half of the file, or of the rest that is asked for.
    CutOff,
    /// With no length given, the cut looks like the end.
    CutOffUnannounced,
    Stalled,
    /// All of it, whatever range is asked for.
    Anew,
    Text(&'static str),
    /// A status, and any headers after it.
    Head(String),
}

fn head(text: &str) -> Serving {
    Serving::Head(text.into())
}

struct Server {
    address: String,
    /// The head of each, in lower case.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `plan` gets the path that is asked for, and how often it has been before.
    fn new(plan: impl Fn(&str, usize) -> Serving + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let seen = requests.clone();
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let lines = BufReader::new(&socket).lines().map(Result::unwrap);
                let lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let (path, request) = (lines[0].split(' ').nth(1).unwrap(), lines.join("\n"));
                let first = lines[0].to_lowercase();
                let before =
                    seen.lock().unwrap().iter().filter(|it| it.starts_with(&first)).count();
                seen.lock().unwrap().push(request.to_lowercase());
                let serving = plan(path, before);
                drop(socket.write_all(&response(&serving, path, &request.to_lowercase())));
                if serving == Serving::Stalled {
                    drop(socket.read(&mut [0]));
                }
            }
        });
        Self { address, requests }
    }

    /// It serves the configuration, and does this with the weights.
    fn of_weights(plan: impl Fn(usize) -> Serving + Send + 'static) -> Self {
        Self::new(move |path, n| if path.ends_with(".json") { Serving::Whole } else { plan(n) })
    }

    fn hub(&self, cache: &TempDir) -> Hub {
        let endpoint = Some(self.address.clone());
        Hub { endpoint, token: None, first_wait: Duration::ZERO, cache: cache.path().into() }
    }

    fn requests_with(&self, text: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|request| request.contains(text)).count()
    }
}

fn response(serving: &Serving, path: &str, request: &str) -> Vec<u8> {
    let file = match (serving, path.rsplit('/').next().unwrap()) {
        (Serving::Head(_), _) => Vec::new(),
        (Serving::Text(text), _) => text.as_bytes().into(),
        (_, "pytorch_model.bin") => std::fs::read(data("networks/foreign/resnet.pth")).unwrap(),
        (_, name) => std::fs::read(model_path("resnet").join(name)).unwrap(),
    };
    let range = request.lines().find_map(|line| line.strip_prefix("range: bytes="));
    let range = range.filter(|_| *serving != Serving::Anew && request.contains("if-range: \"v1\""));
    let (start, len) =
        (range.map_or(0, |it| it.trim_end_matches('-').parse().unwrap()), file.len());
    let (rest, length) = (&file[start..], format!("Content-Length: {}", len - start));
    let head = match serving {
        Serving::Head(head) => format!("{head}\r\n{length}"),
        Serving::CutOffUnannounced => "200 OK".into(),
        _ if start == 0 => format!("200 OK\r\nETag: \"v1\"\r\n{length}"),
        _ => format!("206 Part\r\nContent-Range: bytes {start}-{}/{len}\r\n{length}", len - 1),
    };
    let is_cut = matches!(serving, Serving::CutOff | Serving::CutOffUnannounced | Serving::Stalled);
    let body = if is_cut { &rest[..rest.len() / 2] } else { rest };
    [format!("HTTP/1.1 {head}\r\nConnection: close\r\n\r\n").as_bytes(), body].concat()
}

fn named(name: &str) -> Repository {
    name.to_owned().try_into().unwrap()
}

fn tiny() -> Repository {
    named("owner/tiny")
}

#[track_caller]
fn assert_whole(hub: &Hub, repository: &Repository) {
    let [got, right] = [hub.cached(repository).unwrap(), model_path("resnet")]
        .map(|folder| std::fs::read(folder.join(WEIGHTS)).unwrap());
    assert!(got == right);
}

#[test]
fn a_download_reports_its_progress_and_then_works_offline() {
    let (cache, server) = (TempDir::new().unwrap(), Server::of_weights(|_| Serving::Whole));
    let (hub, reports) = (server.hub(&cache), Mutex::new(Vec::new()));
    assert_eq!(hub.cached(&tiny()), None);
    let progress = Progress::watched(|status| {
        reports.lock().unwrap().push(status.done);
        true
    });
    hub.fetch(&tiny(), &progress).unwrap();
    let reports = reports.lock().unwrap();
    assert!(reports.is_sorted());
    assert_eq!(reports.last(), Some(&Some(1.0)));
    assert_eq!(server.requests_with("get /owner/tiny/resolve/main/"), 2);
    assert_eq!(server.requests_with("authorization"), 0);

    hub.fetch(&tiny(), &Progress::watched(|_| panic!("the cache has it"))).unwrap();
    assert_whole(&hub, &tiny());
}

#[test]
fn a_download_that_does_not_finish_leaves_nothing() {
    for (serving, cause, tries) in [
        (Serving::CutOff, "cut off", None),
        (Serving::CutOffUnannounced, "truncated", Some(1)),
        (Serving::Stalled, "cancelled", Some(1)),
        (head("429 Too Many"), "try again in a few minutes", Some(6)),
        (head("503 Down\r\nRetry-After: 86400"), "status 503", Some(1)),
        (head("429 Too Many\r\nRateLimit: \"resolvers\";r=0;t=900"), "status 429", Some(1)),
        (head("404 Not Found"), "no model.safetensors", Some(1)),
        (head("401 Unauthorized"), "set HF_TOKEN", Some(1)),
        (head("302 Found\r\nLocation: model.safetensors"), "redirects", Some(11)),
    ] {
        let (cache, served) = (TempDir::new().unwrap(), serving.clone());
        let server = Server::of_weights(move |_| served.clone());
        let hub = server.hub(&cache);
        // The user gives up once the bytes have stopped coming.
        let before = Mutex::new(None);
        let progress = Progress::watched(|status| {
            let before = std::mem::replace(&mut *before.lock().unwrap(), status.done);
            serving != Serving::Stalled || status.done <= Some(0.0) || before < status.done
        });
        let error = hub.fetch(&tiny(), &progress).unwrap_err().to_string();
        assert!(error.contains(cause), "{serving:?}: {error}");
        assert!(tries.is_none_or(|tries| server.requests_with(WEIGHTS) == tries), "{serving:?}");
        assert_eq!(
            (hub.cached(&tiny()), cache.path().read_dir().unwrap().count()),
            (None, 0),
            "{serving:?}"
        );
    }
}

#[test]
fn a_failure_that_passes_is_tried_again_from_where_it_stopped() {
    for last in [Serving::Whole, Serving::Anew] {
        let cache = TempDir::new().unwrap();
        let server = Server::of_weights(move |before| match before {
            0 => head("503 Down"),
            1 => head("429 Too Many\r\nRetry-After: 0"),
            2..9 => Serving::CutOff,
            _ => last.clone(),
        });
        server.hub(&cache).fetch(&tiny(), &Progress::default()).unwrap();
        assert_whole(&server.hub(&cache), &tiny());
        assert_eq!(server.requests_with("\nrange: "), 7);
    }
}

#[test]
fn the_wait_that_the_server_asks_for_is_shown_and_can_be_cancelled() {
    let cache = TempDir::new().unwrap();
    let server = Server::new(|_, _| head("429 Too Many\r\nRateLimit: \"resolvers\";r=0;t=299"));
    let progress = Progress::watched(|status| status.stage.is_empty());
    let error = server.hub(&cache).fetch(&tiny(), &progress).unwrap_err();
    assert!(matches!(error, DownloadError::Cancelled(_)));
    assert!(progress.status().stage.starts_with("trying again in 2"), "{:?}", progress.status());
    assert_eq!(server.requests_with("get "), 1);
}

#[test]
fn the_token_goes_to_the_hub_and_not_where_the_hub_sends_us() {
    let (folder, store) = (TempDir::new().unwrap(), Server::of_weights(|_| Serving::Whole));
    let elsewhere = format!("302 Found\r\nLocation: {}/{WEIGHTS}", store.address);
    let hub = Server::new(move |path, _| match path {
        "/small/config.json" => Serving::Whole,
        _ if path.ends_with(".json") => head("307 Moved\r\nLocation: /small/config.json"),
        _ => head(&elsewhere),
    });
    std::fs::write(folder.path().join("token"), "from_file\r\n").unwrap();
    for (name, variable, sent) in [
        ("a", ("HF_TOKEN", "from_variable"), Some("from_variable")),
        ("b", ("HF_TOKEN", ""), Some("from_file")),
        ("c", ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"), None),
    ] {
        hub.requests.lock().unwrap().clear();
        let mut command = crate::fixture::program();
        command.args(["run", "sample:cat", "--resize=9,9", "--layer=absent", "-o=o.npy", "--net"]);
        command.arg(format!("hf:owner/{name}")).current_dir(&folder).env_clear();
        command.envs(["HF_HOME", "CONVSCOPE_CACHE"].map(|name| (name, folder.path())));
        command.envs([("HF_ENDPOINT", &*hub.address), ("RUST_LOG", "trace"), variable]);
        command.envs(std::env::vars_os().filter(|(name, _)| name == "SystemRoot"));
        let outcome = Outcome::from(command.output().unwrap());
        assert!(!outcome.stderr.contains("from_v") && !outcome.stderr.contains("Bearer"));
        outcome.refuses_for("no layer 'absent'");
        let header = format!("authorization: bearer {}", sent.unwrap_or_default());
        assert_eq!(hub.requests_with(&header), if sent.is_some() { 3 } else { 0 });
    }
    assert_eq!((store.requests_with(WEIGHTS), store.requests_with("authorization")), (3, 0));
}

#[test]
fn a_revision_is_asked_for_and_cached_apart() {
    let (cache, server) = (TempDir::new().unwrap(), Server::of_weights(|_| Serving::Whole));
    let (hub, proposed) = (server.hub(&cache), named("owner/tiny@refs/pr/3"));
    hub.fetch(&proposed, &Progress::default()).unwrap();
    assert_eq!(server.requests_with("get /owner/tiny/resolve/refs%2fpr%2f3/"), 2);
    assert_whole(&hub, &proposed);
    assert_eq!((hub.cached(&tiny()), named("owner/tiny@main")), (None, tiny()));
    for name in ["owner/tiny@", "owner/tiny@../x", "owner/tiny@a?b", "owner@a/tiny", "a/b@c@d"] {
        assert!(Repository::try_from(name.to_owned()).is_err(), "{name}");
    }
}

#[test]
fn with_no_safetensors_the_older_weights_are_taken() {
    let cache = TempDir::new().unwrap();
    let server = Server::new(|path, _| match path.ends_with(WEIGHTS) {
        true => head("404 Not Found"),
        false => Serving::Whole,
    });
    server.hub(&cache).fetch(&tiny(), &Progress::default()).unwrap();
    assert!(server.hub(&cache).cached(&tiny()).unwrap().join("pytorch_model.bin").exists());
}

#[test]
fn a_model_that_is_not_built_in_gets_its_command_and_no_weights_are_fetched() {
    for (serving, command) in [
        (
            Serving::Text(r#"{"architecture": "vit_tiny"}"#),
            "'model.onnx')\" 'hf-hub:owner/tiny@v2'",
        ),
        (Serving::Text(r#"{"architectures": ["ViTModel"]}"#), "owner/tiny ViTModel v2"),
        (head("404 Not Found"), "`hf download owner/tiny --revision v2 "),
    ] {
        let (cache, server) = (TempDir::new().unwrap(), Server::new(move |_, _| serving.clone()));
        let error = server.hub(&cache).fetch(&named("owner/tiny@v2"), &Progress::default());
        let error = error.unwrap_err().to_string();
        assert!(error.replace('\'', "").contains(&command.replace('\'', "")), "{error}");
        assert_eq!(server.requests_with("get "), 1);
    }
}

#[test]
fn with_no_server_the_download_fails_plainly() {
    let cache = TempDir::new().unwrap();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let offline = Server { address: format!("http://{closed}"), requests: Arc::default() };
    let offline = offline.hub(&cache);
    assert!(matches!(offline.fetch(&tiny(), &Progress::default()), Err(DownloadError::Network(_))));
    let forbidden = Hub { endpoint: None, ..offline };
    assert!(matches!(forbidden.fetch(&tiny(), &Progress::default()), Err(DownloadError::Offline)));
}

#[cfg(unix)]
#[test]
fn what_a_killed_download_left_long_ago_is_removed() {
    let cache = TempDir::new().unwrap();
    let [old, running] = [".partOld", ".partNew"].map(|name| cache.path().join(name));
    [&old, &running].iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
    std::fs::File::open(&old).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    Server::of_weights(|_| Serving::Whole)
        .hub(&cache)
        .fetch(&tiny(), &Progress::default())
        .unwrap();
    assert_eq!([old.exists(), running.exists()], [false, true]);
}
