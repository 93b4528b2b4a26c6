//! Measures how long a token takes from the model's socket to a client of `--server`: `cargo bench --bench remote`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

const TOKENS: usize = 1000;
const PACE: Duration = Duration::from_millis(5);

/// Ollama's part. It tells `sent` the time of each token.
fn answer(mut stream: TcpStream, sent: &Sender<Instant>) -> Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    std::io::copy(&mut reader.take(length.unwrap_or(0)), &mut std::io::sink())?;
    stream.set_nodelay(true)?;
    stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")?;
    let mut send = |line: Value| stream.write_all(format!("{line}\n").as_bytes());
    if !head.first().is_some_and(|line| line.contains("/api/chat")) {
        return Ok(send(json!({"models": [], "capabilities": ["completion", "tools"]}))?);
    }
    for _ in 0..TOKENS {
        std::thread::sleep(PACE);
        sent.send(Instant::now())?;
        send(json!({"message": {"content": "word "}, "done": false}))?;
    }
    Ok(send(json!({"message": {"content": ""}, "done": true, "done_reason": "stop"}))?)
}

fn zcoder(folder: &Path, model: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_zcoder-gui"));
    command.current_dir(folder).env_clear().env("ZCODER_HOME", folder.join("home"));
    command.args(["--host", model, "--token-file", "token"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// When each token came out of a `--json --prompt` run.
fn arrivals(command: &mut Command) -> Result<Vec<Instant>> {
    let (mut run, mut times) = (command.args(["--json", "--prompt", "Talk"]).spawn()?, Vec::new());
    for line in BufReader::new(run.stdout.take().context("no stdout")?).lines() {
        let (now, event) = (Instant::now(), serde_json::from_str::<Value>(&line?)?);
        let text = event["text"].as_str().filter(|_| event["type"] == "delta").unwrap_or_default();
        times.extend(text.split_whitespace().map(|_| now));
    }
    ensure!(run.wait()?.success() && times.len() == TOKENS, "the run has failed");
    Ok(times)
}

fn main() -> Result<()> {
    let (folder, listener, (sender, sent)) = (tempfile::tempdir()?, TcpListener::bind("127.0.0.1:0")?, channel());
    let (folder, model) = (folder.path(), listener.local_addr()?.to_string());
    std::thread::spawn(move || listener.incoming().flatten().try_for_each(|stream| answer(stream, &sender)));
    ensure!(zcoder(folder, &model).args(["token", "token"]).output()?.status.success(), "no token was made");
    let mut server = zcoder(folder, &model).args(["--server", "bench", "--port", "0", "--no-warmup"]).spawn()?;
    let mut said = String::new();
    BufReader::new(server.stderr.take().context("no stderr")?).read_line(&mut said)?;
    let address = said.trim_end().rsplit(' ').next().unwrap_or_default();

    let measure = |arguments: &[&str]| {
        let arrived = arrivals(zcoder(folder, &model).args(arguments))?;
        let mut delays: Vec<_> = arrived.into_iter().zip(sent.try_iter()).map(|(end, start)| end - start).collect();
        delays.sort();
        anyhow::Ok([TOKENS / 2, TOKENS * 99 / 100, TOKENS - 1].map(|rank| delays[rank].as_secs_f64() * 1000.0))
    };
    let (local, remote) = (measure(&[]), measure(&["--connect", address]));
    server.kill().and_then(|()| server.wait())?;
    println!("| Token to client, ms | Through --server | Local agent | Ratio |\n|---|---|---|---|");
    for ((name, remote), local) in ["Median", "99th percentile", "Slowest"].into_iter().zip(remote?).zip(local?) {
        println!("| {name} | {remote:.2} | {local:.2} | {:.1} |", remote / local);
    }
    Ok(())
}
