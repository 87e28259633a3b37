//! Keeps passwords out of messages.

use crate::runtime::address::{Address, decoded};

const HIDDEN: &str = "***";

/// The passwords among a program's arguments.
#[derive(Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Those in an address, as `password=...`, and after an option such as `--password`.
    pub fn of(arguments: &[String]) -> Secrets {
        let is_key = |key: &str| ["pass", "pw", "token", "secret"].iter().any(|word| key.to_lowercase().contains(word));
        let mut secrets = vec![];
        for (index, argument) in arguments.iter().enumerate() {
            let addresses = argument.split_whitespace().chain([argument.as_str()]).filter_map(Address::parse);
            secrets.extend(addresses.filter_map(|address| Some(address.login?.1)));
            let pairs = argument.split(['?', '&', ';', ' ']).filter_map(|pair| pair.split_once('='));
            secrets.extend(pairs.filter(|(key, _)| is_key(key)).map(|(_, value)| value));
            if argument.starts_with('-') && !argument.contains('=') && is_key(argument) {
                secrets.extend(arguments.get(index + 1).map(String::as_str));
            }
        }
        let mut secrets: Vec<String> = secrets.iter().flat_map(|&secret| [secret.into(), decoded(secret)]).collect();
        secrets.retain(|secret| !secret.is_empty());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Secrets(secrets)
    }

    pub fn exist(&self) -> bool {
        !self.0.is_empty()
    }

    /// `text` without them. Of any address only the host is left, since cameras take passwords in its path too.
    pub fn hidden_in(&self, text: &str) -> String {
        let text = self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN));
        let shortened = |word: &str| match Address::parse(word) {
            Some(Address { scheme, host, .. }) => format!("{scheme}://{host}"),
            None => word.into(),
        };
        text.split(' ').map(shortened).collect::<Vec<_>>().join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_password_is_left() {
        let commands: [&[&str]; 7] = [
            &["rtsp://admin:s3cret@camera.example/live"],
            &["rtsp://admin:s3cret@x/y#z@camera.example/live"],
            &["rtsp://admin:my s3cret@camera.example"],
            &["http://camera.example/flv?user=admin&password=s3cret"],
            &["rtsp://camera.example/user=admin_password=s3cret_channel=1"],
            &["sh", "-c", "fetch rtsp://admin:s3cret@camera.example | mail a@camera.example"],
            &["fetch", "--password", "s3cret", "http://camera.example"],
        ];
        for command in commands {
            let arguments: Vec<String> = command.iter().map(|&argument| argument.into()).collect();
            let said = Secrets::of(&arguments).hidden_in(&format!("cannot open {}: refused", command.join(" ")));
            assert!(!said.contains("s3cret") && said.contains("camera.example") && said.ends_with("refused"), "{said}");
        }
        assert_eq!(Secrets::of(&["rtsp://a:p%40ss@b".into()]).hidden_in("p@ss is wrong"), "*** is wrong");
    }
}
