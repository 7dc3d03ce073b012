//! Downloads, from a server of our own on this machine.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Mutex;
use std::thread::JoinHandle;

use convscope::base::progress::Progress;
use convscope::model::import::{DownloadError, Hub, Repository};
use tempfile::TempDir;

use super::model_path;

/// What the server does with the weights.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Serving {
    Whole,
    CutOff,
    /// With no length given, the cut looks like the end.
    CutOffUnannounced,
    Stalled,
    Missing,
    RateLimited,
}

/// Answers the requests for the configuration and the weights, and then is gone.
fn serve(serving: Serving, cache: &TempDir) -> (Hub, JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        for (file, serving) in [("config.json", Serving::Whole), ("model.safetensors", serving)] {
            let (mut socket, _) = listener.accept().unwrap();
            let lines = BufReader::new(&socket).lines().map(Result::unwrap);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            assert_eq!(request[0], format!("GET /owner/tiny/resolve/main/{file} HTTP/1.1"));
            let body = std::fs::read(model_path("resnet").join(file)).unwrap();
            let (head, sent) = match serving {
                Serving::Missing => ("404 Not Found\r\nContent-Length: 0".into(), 0),
                Serving::RateLimited => ("429 Too Many Requests\r\nContent-Length: 0".into(), 0),
                Serving::CutOffUnannounced => ("200 OK".into(), body.len() / 2),
                Serving::Whole => (format!("200 OK\r\nContent-Length: {}", body.len()), body.len()),
                _ => (format!("200 OK\r\nContent-Length: {}", body.len()), body.len() / 2),
            };
            write!(socket, "HTTP/1.1 {head}\r\nConnection: close\r\n\r\n").unwrap();
            socket.write_all(&body[..sent]).unwrap();
            if serving == Serving::Stalled {
                drop(socket.read(&mut [0]));
            }
        }
    });
    (Hub { endpoint: Some(endpoint), cache: cache.path().into() }, server)
}

fn tiny() -> Repository {
    "owner/tiny".to_owned().try_into().unwrap()
}

#[test]
fn a_download_reports_its_progress_and_then_works_offline() {
    let cache = TempDir::new().unwrap();
    let ((hub, server), reports) = (serve(Serving::Whole, &cache), Mutex::new(Vec::new()));
    assert_eq!(hub.cached(&tiny()), None);
    let progress = Progress::watched(|status| {
        reports.lock().unwrap().push(status.done);
        true
    });
    hub.fetch(&tiny(), &progress).unwrap();
    server.join().unwrap();
    let weights = std::fs::read(model_path("resnet").join("model.safetensors")).unwrap();
    let reports = reports.lock().unwrap();
    assert!(reports.is_sorted());
    assert_eq!(reports.last(), Some(&Some(1.0)));

    hub.fetch(&tiny(), &Progress::watched(|_| panic!("the cache has it"))).unwrap();
    assert_eq!(
        std::fs::read(hub.cached(&tiny()).unwrap().join("model.safetensors")).unwrap(),
        weights
    );
}

#[test]
fn a_download_that_does_not_finish_leaves_nothing() {
    for (serving, cause) in [
        (Serving::CutOff, "cut off"),
        (Serving::CutOffUnannounced, "damaged"),
        (Serving::Stalled, "cancelled"),
        (Serving::RateLimited, "try again in a few minutes"),
        (Serving::Missing, "no public model of that name with a model.safetensors"),
    ] {
        let cache = TempDir::new().unwrap();
        let (hub, _server) = serve(serving, &cache);
        // The user gives up once the bytes have stopped coming.
        let before = Mutex::new(None);
        let progress = Progress::watched(|status| {
            let before = std::mem::replace(&mut *before.lock().unwrap(), status.done);
            serving != Serving::Stalled || status.done <= Some(0.0) || before < status.done
        });
        let error = hub.fetch(&tiny(), &progress).unwrap_err().to_string();
        assert!(error.contains(cause), "{serving:?}: {error}");
        assert_eq!(
            (hub.cached(&tiny()), cache.path().read_dir().unwrap().count()),
            (None, 0),
            "{serving:?}"
        );
    }
}

#[test]
fn with_no_server_the_download_fails_plainly() {
    let (first, cache) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let (hub, server) = serve(Serving::Whole, &first);
    hub.fetch(&tiny(), &Progress::default()).unwrap();
    server.join().unwrap();
    let offline = Hub { cache: cache.path().into(), ..hub };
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
    serve(Serving::Whole, &cache).0.fetch(&tiny(), &Progress::default()).unwrap();
    assert_eq!([old.exists(), running.exists()], [false, true]);
}
