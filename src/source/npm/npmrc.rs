//! The credentials that the user's `.npmrc` has for a registry.

use url::{Position, Url};

use crate::source::settings::{self, Settings};

/// Of the longest `//HOST/PATH/` that `url` lies under.
pub fn authorization(settings: &Settings, url: &Url) -> Option<String> {
    let place = format!("//{}", &url[Position::BeforeHost..Position::AfterPath]);
    let for_url = |line: &str| {
        let (key, value) = line.split_once('=')?;
        let (scope, field) = key.trim().rsplit_once(':')?;
        let scheme = match field {
            "_authToken" => "Bearer",
            "_auth" => "Basic",
            _ => return None,
        };
        let secret = settings::expand(value.trim().trim_matches('"'), &settings.variables);
        let covers = place.starts_with(&format!("{}/", scope.trim_end_matches('/')));
        (covers && scope.len() > "//".len()).then(|| (scope.len(), format!("{scheme} {secret}")))
    };
    settings.npmrc.lines().filter_map(for_url).max().map(|(_, header)| header)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_goes_to_its_own_registry_alone() {
        let npmrc = "//a.test/:_authToken=wide\n//a.test/team/:_authToken = ${TOKEN}\n".to_owned();
        let variables = [("TOKEN".into(), "narrow".into())].into();
        let settings = Settings { npmrc, variables, ..Settings::default() };
        let of = |url: &str| authorization(&settings, &url.parse().unwrap());

        assert_eq!(of("https://a.test/team/x.tgz").unwrap(), "Bearer narrow");
        assert_eq!(of("https://a.test/teams/x.tgz").unwrap(), "Bearer wide");
        assert_eq!(of("https://a.test.evil.test/x.tgz"), None);
    }
}
