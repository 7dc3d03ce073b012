//! One file from the hub: its redirects, and the tries that Hugging Face's own client would make.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ureq::http::{HeaderValue, Response, Uri, header};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::{DownloadError, PULSE};

/// A server that says nothing for this long is given up on.
const SILENCE: Duration = Duration::from_secs(60);
const RETRIES: u32 = 5;
const PASSING_STATUSES: [u16; 6] = [408, 429, 500, 502, 503, 504];
/// The hub counts requests over five minutes. A longer wait than that is left to the user.
const LONGEST_WAIT: Duration = Duration::from_secs(310);
const MOST_REDIRECTS: usize = 10;

pub(super) struct Transfer {
    pub url: String,
    pub file: &'static str,
    pub token: Option<String>,
    pub first_wait: Duration,
}

pub(super) enum Arrival {
    /// The file begins, or begins again, and has this length.
    Start(Option<u64>),
    Bytes(Vec<u8>),
    /// The time left until the next try.
    Waiting(Duration),
    End,
}

/// How far the file has come.
#[derive(Default)]
struct Received {
    bytes: u64,
    /// By this the server tells whether it is still the same file.
    etag: Option<HeaderValue>,
}

impl Transfer {
    /// Goes on for as long as `hand_over` finds someone listening.
    pub(super) fn run(&self, hand_over: impl Fn(Arrival) -> bool) -> Result<(), DownloadError> {
        let (agent, mut received) = (agent(), Received::default());
        let (mut failures, mut furthest) = (0, 0);
        loop {
            let Err(error) = self.try_once(&agent, &mut received, &hand_over) else {
                return Ok(());
            };
            if received.bytes > furthest {
                (failures, furthest) = (0, received.bytes);
            }
            let Some(wait) = self.wait_after(&error, failures) else { return Err(error) };
            log::warn!("{}: {error}; trying again in {wait:?}", self.file);
            failures += 1;
            let due = Instant::now() + wait;
            while let Some(left) = due.checked_duration_since(Instant::now()) {
                if !hand_over(Arrival::Waiting(left)) {
                    return Ok(());
                }
                std::thread::sleep(left.min(PULSE));
            }
        }
    }

    /// `None` if another try is of no use.
    fn wait_after(&self, error: &DownloadError, failures: u32) -> Option<Duration> {
        use ErrorKind::{ConnectionAborted, ConnectionRefused, ConnectionReset, UnexpectedEof};
        let asked = match error {
            DownloadError::Busy { wait, .. } => *wait,
            DownloadError::CutOff(_) | DownloadError::Network(ureq::Error::Timeout(_)) => None,
            DownloadError::Network(ureq::Error::Io(error))
                if matches!(
                    error.kind(),
                    ConnectionAborted | ConnectionRefused | ConnectionReset | UnexpectedEof
                ) =>
            {
                None
            }
            _ => return None,
        };
        let wait = asked.unwrap_or(self.first_wait * 2u32.pow(failures.min(3)));
        (failures < RETRIES && wait <= LONGEST_WAIT).then_some(wait)
    }

    fn try_once(
        &self,
        agent: &Agent,
        received: &mut Received,
        hand_over: impl Fn(Arrival) -> bool,
    ) -> Result<(), DownloadError> {
        let response = self.request(agent, received)?;
        let rest = format!("bytes {}-", received.bytes);
        let is_rest = text_of(&response, "content-range").is_some_and(|it| it.starts_with(&rest));
        let mut arrival = match response.status().as_u16() {
            200 => {
                *received = Received { bytes: 0, etag: response.headers().get("etag").cloned() };
                Arrival::Start(response.body().content_length())
            }
            206 if is_rest => Arrival::Bytes(Vec::new()),
            status @ (401 | 403) if self.token.is_some() => {
                return Err(DownloadError::TokenRefused(status));
            }
            status @ (401 | 403) => return Err(DownloadError::NotPublic(status)),
            404 => return Err(DownloadError::Missing(self.file)),
            status if PASSING_STATUSES.contains(&status) => {
                return Err(DownloadError::Busy { status, wait: asked_wait(&response) });
            }
            status => return Err(ureq::Error::StatusCode(status).into()),
        };
        let mut body = response.into_body().into_reader();
        while hand_over(arrival) {
            let mut bytes = vec![0; 1 << 16];
            match body.read(&mut bytes).map_err(DownloadError::CutOff)? {
                0 => break,
                len => bytes.truncate(len),
            }
            received.bytes += bytes.len() as u64;
            arrival = Arrival::Bytes(bytes);
        }
        Ok(())
    }

    /// Follows redirects itself: ureq would keep the token for another port of the same host, or
    /// else drop it when the hub sends us to its own address for a small file.
    fn request(&self, agent: &Agent, received: &Received) -> Result<Response<Body>, DownloadError> {
        let hub = parsed(&self.url)?;
        let mut uri = hub.clone();
        for _ in 0..=MOST_REDIRECTS {
            let mut request = agent.get(&uri);
            let is_hub = (uri.scheme(), uri.authority()) == (hub.scheme(), hub.authority());
            if let Some(token) = self.token.as_ref().filter(|_| is_hub) {
                let value = HeaderValue::try_from(format!("Bearer {token}"));
                let mut value = value.map_err(|_| DownloadError::TokenMalformed)?;
                value.set_sensitive(true);
                request = request.header(header::AUTHORIZATION, value);
            }
            if let Some(etag) = received.etag.as_ref().filter(|_| received.bytes > 0) {
                let rest = format!("bytes={}-", received.bytes);
                request = request.header(header::RANGE, rest).header(header::IF_RANGE, etag);
            }
            let response = request.call()?;
            match text_of(&response, "location").filter(|_| response.status().is_redirection()) {
                Some(location) => uri = parsed(&resolved(&uri, location))?,
                None => return Ok(response),
            }
        }
        Err(ureq::Error::TooManyRedirects.into())
    }
}

fn agent() -> Agent {
    #[expect(deprecated, reason = "the provider with post-quantum keys takes minutes to build")]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .timeout_connect(Some(SILENCE))
        .timeout_per_read(Some(SILENCE))
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent("convscope");
    config.build().new_agent()
}

fn parsed(url: &str) -> Result<Uri, ureq::Error> {
    url.parse().map_err(|error| io::Error::new(ErrorKind::InvalidInput, error).into())
}

fn resolved(base: &Uri, location: &str) -> String {
    let scheme = base.scheme_str().unwrap_or_default();
    let host = base.authority().map_or("", |authority| authority.as_str());
    let folder = base.path().rsplit_once('/').map_or("", |(folder, _)| folder);
    match location {
        _ if location.starts_with("//") => format!("{scheme}:{location}"),
        _ if location.starts_with('/') => format!("{scheme}://{host}{location}"),
        _ if location.starts_with("http://") || location.starts_with("https://") => location.into(),
        _ => format!("{scheme}://{host}{folder}/{location}"),
    }
}

fn text_of<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// From `RateLimit: "resolvers";r=0;t=55`, if no requests remain, or from `Retry-After: 55`.
fn asked_wait(response: &Response<Body>) -> Option<Duration> {
    let limit = || text_of(response, "ratelimit").unwrap_or_default().split(';').map(str::trim);
    let reset = limit().find_map(|part| part.strip_prefix("t="));
    let reset = reset.filter(|_| limit().any(|part| part == "r=0"));
    reset.or(text_of(response, "retry-after"))?.parse().ok().map(Duration::from_secs)
}
