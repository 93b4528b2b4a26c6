//! The address guard and the policy on hosts, by their verdicts alone. Nothing here connects or looks up a name.

use std::net::IpAddr;

use url::Host;
use zcoder_gui::config::{ApiKeys, HostRule};
use zcoder_gui::protocol::{Permission, Policy};
use zcoder_gui::tools::HostDecision::{self, AllowedIfPublic, Ask, Listed};
use zcoder_gui::tools::{HostPolicy, ToolSessionState};
use zcoder_gui::web::WebUrl;
use zcoder_gui::web::address_guard::{is_private_host, is_public, unexpected_addresses};

use crate::support::assert_has;
use crate::support::project::{Project, finish};

const ASK: HostDecision = Ask { may_save: true };

fn parsed(url: &str) -> WebUrl {
    WebUrl::parse(url, &ApiKeys::default()).unwrap()
}

#[test]
fn only_addresses_of_the_public_internet_are_public() {
    #[rustfmt::skip]
    let private = [
        "0.0.0.0", "0.1.2.3", "10.0.0.1", "10.255.255.255", "100.64.0.0", "100.127.255.255", "127.0.0.1", "127.9.9.9",
        "168.63.129.16", "169.254.169.254", "172.16.0.0", "172.31.255.255", "192.0.0.1", "192.0.2.1", "192.168.1.1",
        "198.18.0.1", "198.19.255.255", "203.0.113.1", "224.0.0.1", "240.0.0.1", "255.255.255.255", "::", "::1",
        "::127.0.0.1", "::ffff:127.0.0.1", "::ffff:8.8.8.8", "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2001::1",
        "2001:db8::1", "2002:7f00:1::", "fc00::1", "fd00:ec2::254", "fe80::1", "fec0::1", "ff02::1",
    ];
    #[rustfmt::skip]
    let public = [
        "1.1.1.1", "9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0", "128.0.0.0", "172.15.255.255",
        "172.32.0.0", "192.169.0.0", "198.20.0.0", "223.255.255.255", "2001:4860::1", "2606:4700::1", "64:ff9b::1.1.1.1",
    ];
    for (addresses, expected) in [(&private[..], false), (&public[..], true)] {
        for address in addresses {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[test]
fn no_spelling_hides_a_private_host() {
    for host in [
        "LOCALHOST",
        "localhost.",
        "app.localhost",
        "2130706433",
        "0x7f.1",
        "0177.0.0.1",
        "127.1",
        "0",
        "[::ffff:7f00:1]",
        "１２７.0.0.1",
    ] {
        assert!(is_private_host(parsed(&format!("http://{host}/")).host()), "{host}");
    }
    assert!(!is_private_host(parsed("http://localhost.example.com/").host()));
}

#[test]
fn every_address_of_a_name_is_judged() {
    let [public, private, loopback]: [IpAddr; 3] = ["1.1.1.1", "10.0.0.1", "::1"].map(|text| text.parse().unwrap());
    let unexpected = |name| unexpected_addresses(&Host::parse(name).unwrap(), &[public, private, loopback]);
    assert_eq!(unexpected("docs.rs"), [private, loopback]);
    assert_eq!(unexpected("localhost"), [public, private]);
}

fn decide(flags: &[&str], change: impl Fn(&mut Policy), url: &str) -> HostDecision {
    let config = "[web]\nallow = ['Docs.RS', 'localhost:3000', '10.0.0.5', '[::1]:8080']";
    let settings = Project::new(&[("../home/config.toml", config)]).settings("127.0.0.1:1", flags);
    let mut policy = ToolSessionState::new(&settings).policy();
    change(&mut policy);
    let url = parsed(url);
    HostPolicy::new(&settings).decide(url.host(), url.port(), policy)
}

#[test]
fn an_entry_covers_its_own_host_and_port_only() {
    for (url, expected) in [
        ("https://docs.rs/serde", Listed),
        ("http://DOCS.rs:8080", Listed),
        ("https://www.docs.rs", ASK),
        ("https://docs.rs.example.com", ASK),
        ("https://example.com/docs.rs", ASK),
        ("http://localhost:3000", Listed),
        ("http://localhost:3001", ASK),
        ("http://127.0.0.1:3000", ASK),
        ("http://10.0.0.5:81", Listed),
        ("http://[::1]:8080", Listed),
        ("http://[::1]", ASK),
    ] {
        assert_eq!(decide(&[], |_| {}, url), expected, "{url}");
    }
}

#[test]
fn yes_covers_public_hosts_only_where_it_covers_an_unconfined_command() {
    let public = "https://example.com";
    assert_eq!(decide(&["--yes"], |_| {}, public), AllowedIfPublic);
    for private in ["http://localhost", "http://192.168.0.1", "http://[fe80::1]"] {
        assert_eq!(decide(&["--yes"], |_| {}, private), ASK, "{private}");
    }
    for flag in ["--sandbox", "--deny-commands", "--read-only"] {
        assert_eq!(decide(&["--yes", flag], |_| {}, public), ASK, "{flag}");
        assert_eq!(decide(&[flag], |_| {}, "https://docs.rs"), Listed, "{flag}");
    }
    // One is `/permissions remove commands`, and the other is "allow all" at a command's approval.
    assert_eq!(decide(&["--yes"], |policy| policy.commands = Permission::Ask, public), ASK);
    assert_eq!(decide(&[], |policy| policy.commands = Permission::Allow, public), ASK);
}

#[test]
fn the_sysadmin_profile_and_a_relayed_task_ask_even_about_a_listed_host() {
    assert_eq!(decide(&["--profile", "sysadmin"], |_| {}, "https://docs.rs"), Ask { may_save: false });
    assert_eq!(decide(&["--yes"], |policy| policy.is_relayed = true, "https://docs.rs"), Ask { may_save: false });
}

#[test]
fn an_entry_that_is_not_a_plain_host_is_an_error_with_its_line() {
    for entry in ["", "*", "*.docs.rs", "https://docs.rs", "docs.rs/serde", "docs.rs:", "docs.rs:70000", "a b", "::1"] {
        assert!(entry.parse::<HostRule>().is_err(), "{entry}");
    }
    for (config, problem) in [
        ("[web]\nallow = ['*.docs.rs']", "config.toml:2: expected a host such as docs.rs"),
        ("[web]\nallow = 'docs.rs'", "config.toml:2: [web] takes allow, a list of hosts"),
        ("[web]\nalow = []", "the nearest is \"allow\""),
    ] {
        let project = Project::new(&[("../home/config.toml", config)]);
        let run = finish(project.zcoder("127.0.0.1:1").arg("--print-instructions"));
        assert_eq!(run.status, 2);
        assert_has(&run.stderr, problem);
    }
}
