//! The child process in which a kernel runs. It answers each line of JSON with one.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::judge::Judge;
use super::outcome::{Outcome, Question, Refusal};
use super::{CheckError, FailureKind};
use crate::base::progress::Progress;
use crate::compute::kernel::Kernel;

pub const CHILD_COMMAND: &str = "try-kernel";
/// Drivers print too, so answers are marked.
const MARK: &str = "answer ";

type Answer = Result<Outcome, Refusal>;

/// It is started when first needed, and again after it has died.
pub(super) struct Child {
    program: PathBuf,
    kernel: Kernel,
    time_limit: Duration,
    running: Option<Running>,
}

struct Running {
    process: process::Child,
    /// Of its standard output and error together.
    lines: mpsc::Receiver<String>,
}

impl Child {
    pub(super) fn new(program: &Path, kernel: &Kernel, time_limit: Duration) -> Self {
        Self { program: program.to_owned(), kernel: kernel.clone(), time_limit, running: None }
    }

    pub(super) fn run(
        &mut self,
        question: &Question,
        progress: &Progress,
    ) -> Result<Outcome, CheckError> {
        let running = self.running.take().map_or_else(|| self.start(), Ok);
        let mut running = running.map_err(|error| CheckError::Start(error.to_string()))?;
        let question = serde_json::to_string(question).expect("a case is plain data");
        // If it has died, the end of its output says so.
        let _ = writeln!(running.process.stdin.as_mut().expect("it is piped"), "{question}");

        let (start, mut said) = (Instant::now(), Vec::new());
        while start.elapsed() < self.time_limit {
            progress.check()?;
            match running.lines.recv_timeout(Duration::from_millis(20)) {
                Ok(line) => match line.strip_prefix(MARK).map(serde_json::from_str::<Answer>) {
                    Some(Ok(answer)) => {
                        self.running = Some(running);
                        return answer.map_err(CheckError::Refused);
                    }
                    _ => said.push(line),
                },
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    said.extend(running.process.wait().map(|status| status.to_string()));
                    let last_words = said[said.len().saturating_sub(4)..].join(" ");
                    let text = format!(
                        "It crashed the process that tried it, or lost the GPU: {last_words}."
                    );
                    return Ok(Outcome::of(FailureKind::Crash, text));
                }
            }
        }
        let seconds = self.time_limit.as_secs_f32();
        Ok(Outcome::of(
            FailureKind::Hang,
            format!("It did not finish within {seconds} s, and was stopped."),
        ))
    }

    fn start(&self) -> io::Result<Running> {
        let (reader, writer) = io::pipe()?;
        let process = Command::new(&self.program)
            .args([CHILD_COMMAND, "--", &String::from(self.kernel.clone())])
            .args(self.kernel.swept().iter().map(ToString::to_string))
            // Its log would be mixed into its answers, and taken for its last words.
            .env_remove("RUST_LOG")
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(reader)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Ok(Running { process, lines })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Either fails only if it has ended already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The child's side.
pub fn serve(kernel: Kernel) -> io::Result<()> {
    let (sender, questions) = mpsc::channel();
    // The input closes when the parent dies. The child then ends too, even if its kernel is stuck.
    std::thread::spawn(move || {
        let _ = io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line));
        process::exit(0)
    });
    let mut judge = Judge::new(kernel);
    for line in questions {
        let question: Question = serde_json::from_str(&line)?;
        let answer: Answer = match &mut judge {
            Ok(judge) => judge.outcome(&question),
            Err(error) => Err(Refusal::Device(error.to_string())),
        };
        writeln!(io::stdout(), "\n{MARK}{}", serde_json::to_string(&answer)?)?;
    }
    Ok(())
}
