//! Which host, model and key each provider gets.

use std::ffi::OsString;

use serde_json::json;
use zcoder_gui::config::Settings;

use crate::support::http::{ClosedPort, Response, Server};
use crate::support::model::{Model, says};
use crate::support::project::{Project, finish};
use crate::support::strict::*;
use crate::support::{assert_has, assert_lacks};

/// The first provider as `name host model key`, or the mistake.
fn resolve(config: &[u8], variables: &str, flags: &str) -> String {
    let project = Project::new(&[]);
    project.write("config.toml", config);
    let variable = |name: &str| -> Option<OsString> {
        let stated = variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        if name == "ZCODER_HOME" { Some(project.root.clone().into()) } else { stated.map(Into::into) }
    };
    let flags = zcoder_gui::cli::command().get_matches_from(["zcoder-gui"].into_iter().chain(flags.split_whitespace()));
    match Settings::resolve(&flags, &variable).map(|settings| settings.providers.first) {
        Ok(first) => format!(
            "{} {} {} {}",
            first.name,
            first.host.argument(),
            first.model.unwrap_or("-".into()),
            first.key.map_or("-".into(), |key| key.secret)
        ),
        Err(error) => error.to_string().replace(&format!("{}/", project.root.display()), ""),
    }
}

#[test]
fn host_model_and_key_stay_with_their_provider() {
    let top = "model = 'q'\nhost = 'box'\n";
    let lab = "[providers.lab]\ntype = 'openai'\nhost = 'lab:8080'\nmodel = 'l'\n";
    for (config, variables, flags, expected) in [
        (top, "OPENAI_API_KEY=o", "", "ollama box:11434 q -"),
        (top, "OPENAI_API_KEY=o OLLAMA_HOST=gpu", "--provider openai", "openai https://api.openai.com/v1 - o"),
        (top, "OPENAI_API_KEY=o ZCODER_MODEL=m", "--provider deepseek", "deepseek https://api.deepseek.com/ m -"),
        ("provider = 'openai'\nmodel = 'g'\nhost = ':9'", "", "--provider ollama", "ollama localhost:11434 - -"),
        ("provider = 'openai'\nmodel = 'g'\nhost = ':9'", "OLLAMA_HOST=gpu", "", "openai http://127.0.0.1:9/v1 g -"),
        (lab, "OPENAI_API_KEY=o OPENAI_BASE_URL=x:1", "--provider lab", "lab http://lab:8080/v1 l -"),
        (
            &format!("{lab}api_key = 'file'\napi_key_env = 'LAB'"),
            "ZCODER_PROVIDER=lab",
            "-m m",
            "lab http://lab:8080/v1 m file",
        ),
        (
            &format!("{lab}api_key = 'file'\napi_key_env = 'LAB'"),
            "LAB=variable",
            "--provider lab",
            "lab http://lab:8080/v1 l variable",
        ),
        ("", "", "--provider openrouter -h openrouter.ai", "openrouter https://openrouter.ai/api/v1 - -"),
        ("", "", "--provider responses -h localhost/custom/", "responses http://localhost/custom/ - -"),
        (
            "",
            "ANTHROPIC_BASE_URL=https://gate.test/x ANTHROPIC_AUTH_TOKEN=t",
            "--provider anthropic",
            "anthropic https://gate.test/x/v1 - t",
        ),
        ("", "OPENAI_BASE_URL=ftp://x", "", "ollama localhost:11434 - -"),
    ] {
        assert_eq!(resolve(config.as_bytes(), variables, flags), expected, "{config} {variables} {flags}");
    }
}

#[test]
fn a_mistake_names_its_line_and_the_nearest_key_but_no_secret() {
    for (config, flags, expected) in [
        ("\nprovder = 'openai'", "", "config.toml:2: unknown key \"provder\"; the nearest is \"provider\""),
        (
            "[providers.openai]\n\napikey = 'sk-secret'",
            "",
            "config.toml:3: unknown key \"apikey\"; the nearest is \"api_key\"",
        ),
        ("effort = 'low'", "", "config.toml:1: unknown key \"effort\"; the nearest is \"reasoning_effort\""),
        ("api_key = 'sk-secret'", "", "config.toml:1: unknown key \"api_key\"; it goes under [providers.NAME]"),
        ("[providers.openai]\napi_key = sk-secret", "", "config.toml:2: "),
        ("[providers.openai]\napi_key_env = 'sk-secret'", "", "config.toml:2: api_key_env: invalid value: "),
        ("\n[providers.antropic]\nmodel = 'x'", "", "config.toml:2: provider \"antropic\" needs a type"),
        (
            "[providers.lab]\ntype = 'vllm'",
            "",
            "config.toml:2: type: invalid value \"vllm\": expected one of ollama, openai",
        ),
        ("[providers.openai]\nhost = 'ftp://me:sk-secret@x'", "", "config.toml:2: host: invalid value: "),
        ("provider = 'lab'", "", "config.toml:1: provider: there is no provider \"lab\"; the providers are ollama, "),
        ("", "--effort extreme", "--effort: invalid value \"extreme\""),
    ] {
        let mistake = resolve(config.as_bytes(), "", flags);
        assert!(mistake.starts_with(expected) && !mistake.contains("sk-secret"), "{mistake}");
    }
    assert_has(&resolve(&vec![b'\n'; 2 << 20], "", ""), "larger than 1 MiB");
}

fn as_windows_saves(text: &str) -> [Vec<u8>; 3] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [&marked.as_bytes()[3..], b"# caf\xe9"].concat(),
    ]
}

#[test]
fn a_config_as_windows_saves_it_loads_the_same() {
    for config in as_windows_saves("provider = 'lab'\n[providers.lab]\ntype = 'ollama'\nmodel = 'é'\n") {
        assert_eq!(resolve(&config, "", ""), "lab localhost:11434 é -");
    }
}

#[test]
fn dotenv_gives_the_providers_key_and_nothing_else() {
    let project = Project::new(&[]);
    let elsewhere = Server::new(|_| Response::json(500, json!({})));
    let run = |strict: &Strict, variable: &str| {
        finish(strict.zcoder(&project).env("OPENAI_API_KEY", variable).env("OTHER", KEY).args(["--yes", "-p", "go"]))
    };
    let text = format!(
        "export OPENAI_API_KEY = \"{KEY}\" # mine\nOPENAI_BASE_URL={}\nZCODER_STREAM=false\nbroken '\n",
        elsewhere.host
    );
    for dotenv in as_windows_saves(&text) {
        project.write(".env", dotenv);
        let strict = Strict::new(Service::OpenAi, [reads("", &[".env"]), answer("Fine")]);
        run(&strict, "").succeeded();
        assert_lacks(&strict.conversations()[1], KEY);
        assert_eq!(strict.chats()[0]["stream"], true);
        run(&strict, "sk-from-the-environment").failed_with("refused the key");
    }
    project.write(".env", "OPENAI_API_KEY=${OTHER}");
    run(&Strict::new(Service::OpenAi, []), "").failed_with("refused the key");
    project.shell("rm .env; mkfifo .env");
    run(&Strict::new(Service::OpenAi, []), "").failed_with("needs a key");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_local_server_needs_no_key_and_gets_no_other_providers() {
    let project = Project::new(&[]);
    let server = Server::new(|_| {
        Response::json(200, json!({"choices": [{"message": {"content": "Local"}, "finish_reason": "stop"}]}))
    });
    project
        .write("../home/config.toml", "[providers.lab]\ntype = 'openai'\nhost = '127.0.0.1:1'\ncontext_window = 5000");
    let zcoder = || {
        let mut command = project.zcoder(&server.host);
        command.envs(Service::ALL.map(|service| (service.key_variable(), KEY))).args(["--provider", "lab"]);
        command
    };
    finish(zcoder().args(["-p", "go"])).failed_with("No model is chosen for lab");
    assert_eq!(finish(zcoder().args(["-m", "small", "-p", "go"])).succeeded().stdout, "Local\n");
    assert_lacks(&format!("{:?}", server.requests()), KEY);
    assert!(server.requests().pop().unwrap().body["max_tokens"].as_u64().is_some_and(|most| most < 5000));
}

#[test]
fn a_proxy_is_used_but_not_for_loopback() {
    let project = Project::new(&[]);
    let model = Model::new([says("Direct")]);
    let proxy = Server::new(|_| Response::json(200, json!({"message": {"content": "Proxied"}, "done": true})));
    let ask = |host: &str| {
        finish(project.zcoder(host).env("HTTP_PROXY", format!("http://{}", proxy.host)).args(["-p", "go"]))
            .succeeded()
            .stdout
    };
    assert_eq!((ask(&model.host).as_str(), proxy.requests().len()), ("Direct\n", 0));
    // Only the proxy is ever connected to.
    assert_eq!(ask("models.invalid"), "Proxied\n");
    assert!(proxy.requests().iter().any(|request| request.path == "http://models.invalid:11434/api/chat"));
}

#[test]
fn a_resumed_session_goes_back_to_its_provider_and_its_host() {
    let project = Project::new(&[]);
    let strict = Strict::new(Service::DeepSeek, [answer("One"), answer("Two")]);
    let ollama = Model::new([says("Three")]);
    project.write(
        "../home/config.toml",
        format!("[providers.deepseek]\nhost = {:?}\napi_key = {KEY:?}", ClosedPort::new().host()),
    );
    finish(strict.zcoder(&project).args(["-p", "first"])).succeeded();
    assert_has(&project.run(&ollama, &["--continue", "-p", "/session"]).stdout, "--provider deepseek");
    assert_has(&project.run(&ollama, &["--continue", "-p", &format!("/model {MODEL}")]).stdout, &strict.server.host);
    assert_eq!(project.run(&ollama, &["--continue", "-p", "second"]).stdout, "Two\n");
    assert_eq!(project.run(&ollama, &["--continue", "--provider", "ollama", "-p", "third"]).stdout, "Three\n");
}

#[test]
fn a_window_that_only_an_overflow_names_is_learned() {
    let server = Server::new(|request| match request.body["max_tokens"].as_u64() {
        Some(4096..) => Response::new(400, "text/plain", "This model's maximum context length is 4096 tokens.".into()),
        _ => Response::json(200, json!({"choices": [{"message": {"content": "Fits"}, "finish_reason": "stop"}]})),
    });
    let project = Project::new(&[]);
    let ask = |text| {
        finish(project.zcoder(&server.host).args(["--provider", "openai", "-m", "any", "-p", text])).succeeded().stdout
    };
    assert_eq!(ask("go"), "Fits\n");
    assert_has(&ask("/model unlisted"), "which does not list it");
    assert!(!project.has("../home/choices.json"));
}
