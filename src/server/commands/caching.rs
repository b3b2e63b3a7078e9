//! The subcommands of CLIENT for caching in the client: TRACKING, CACHING, GETREDIR and TRACKINGINFO.

use crate::command::Answer;
use crate::command::args::{Args, require, syntax_error};
use crate::error::{Error, Result};
use crate::server::call::ClientCall;
use crate::server::clients::ClientId;
use crate::server::limits::TRACKED_PREFIXES;
use crate::server::tracking::{Tracker, TrackingMode};

/// The options of CLIENT TRACKING.
#[derive(Default)]
struct TrackingArgs<'a> {
    redirect: Option<ClientId>,
    prefixes: Vec<&'a [u8]>,
    is_broadcast: bool,
    is_opt_in: bool,
    is_opt_out: bool,
    is_noloop: bool,
}

impl<'a> TrackingArgs<'a> {
    fn parse(call: &ClientCall, args: &mut Args<'a>) -> Result<Self> {
        let mut parsed = Self::default();
        while !args.is_empty() {
            if args.option("redirect", 1) {
                let only_one = "A client can only redirect to a single other client";
                require(parsed.redirect.is_none(), only_one)?;
                let target = ClientId::try_from(args.int()?).ok();
                parsed.redirect = target.filter(|id| call.state.clients.all.contains_key(id));
                require(
                    parsed.redirect.is_some(),
                    "The client ID you want redirect to does not exist",
                )?;
            } else if args.option("prefix", 1) {
                parsed.prefixes.push(args.word()?);
            } else if args.flag("bcast") {
                parsed.is_broadcast = true;
            } else if args.flag("optin") {
                parsed.is_opt_in = true;
            } else if args.flag("optout") {
                parsed.is_opt_out = true;
            } else {
                require(args.flag("noloop"), "syntax error")?;
                parsed.is_noloop = true;
            }
        }
        Ok(parsed)
    }

    /// The mode that the options ask for, if a client whose mode is `old` can change to it.
    fn mode(&self, old: Option<TrackingMode>) -> Result<TrackingMode> {
        let cannot_switch = |what| {
            Err(Error::invalid(format!(
                "You can't switch {what} before disabling tracking for this client, and then \
                 re-enabling it with a different mode."
            )))
        };
        require(
            self.is_broadcast || self.prefixes.is_empty(),
            "PREFIX option requires BCAST mode to be enabled",
        )?;
        if old.is_some_and(|old| (old == TrackingMode::Broadcast) != self.is_broadcast) {
            return cannot_switch("BCAST mode on/off");
        }
        match (self.is_broadcast, self.is_opt_in, self.is_opt_out, old) {
            (true, false, false, _) => Ok(TrackingMode::Broadcast),
            (true, ..) => Err(Error::invalid("OPTIN and OPTOUT are not compatible with BCAST")),
            (_, true, true, _) => {
                Err(Error::invalid("You can't specify both OPTIN mode and OPTOUT mode"))
            }
            (_, true, _, Some(TrackingMode::OptOut)) | (_, _, true, Some(TrackingMode::OptIn)) => {
                cannot_switch("OPTIN/OPTOUT mode")
            }
            (_, true, ..) => Ok(TrackingMode::OptIn),
            (_, _, true, _) => Ok(TrackingMode::OptOut),
            _ => Ok(TrackingMode::Reads),
        }
    }
}

/// Fails if one of the `new` prefixes starts with another, or with one that the client has, or the
/// other way round.
fn check_prefixes(call: &ClientCall, new: &[&[u8]]) -> Result<()> {
    let index = &call.state.tracking.prefixes;
    if new.len() + index.count_of(call.id) > TRACKED_PREFIXES {
        return Err(Error::invalid(format!(
            "a client can track at most {TRACKED_PREFIXES} prefixes"
        )));
    }
    for (at, prefix) in new.iter().enumerate() {
        let existing = index.names_of(call.id).map(|other| ("an existing", &**other));
        let mut others = existing.chain(new[at + 1..].iter().map(|&it| ("another provided", it)));
        if let Some((which, other)) =
            others.find(|(_, it)| it.starts_with(prefix) || prefix.starts_with(it))
        {
            return Err(Error::invalid(format!(
                "Prefix '{}' overlaps with {which} prefix '{}'. Prefixes for a single client must \
                 not overlap.",
                Error::quote(prefix, 128),
                Error::quote(other, 128)
            )));
        }
    }
    Ok(())
}

pub(super) fn tracking(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let switch = args.words(1)?;
    let parsed = TrackingArgs::parse(call, args)?;
    let is_on = Args::new(args.command, switch).choice(&[("on", true), ("off", false)]);
    if !is_on.ok_or_else(syntax_error)? {
        call.state.tracking.remove_client(call.id);
        return Ok(().into());
    }
    let mode = parsed.mode(call.state.tracking.trackers.get(&call.id).map(|it| it.mode))?;
    check_prefixes(call, &parsed.prefixes)?;
    let TrackingArgs { redirect, mut prefixes, is_noloop, .. } = parsed;
    if mode == TrackingMode::Broadcast && prefixes.is_empty() {
        prefixes.push(b"");
    }
    let tracking = &mut call.state.tracking;
    prefixes.into_iter().for_each(|prefix| _ = tracking.prefixes.add(call.id, prefix));
    let tracker =
        Tracker { mode, redirect, is_redirect_broken: false, is_noloop, has_opted: false };
    tracking.trackers.insert(call.id, tracker);
    call.track_changes();
    // Each database has to look for its next key to expire.
    call.state.databases.wake_all();
    Ok(().into())
}

pub(super) fn caching(call: &mut ClientCall, args: &mut Args) -> Result<Answer> {
    let tracker = call.state.tracking.trackers.get_mut(&call.id).ok_or_else(|| {
        Error::invalid(
            "CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or \
             OPTOUT mode enabled",
        )
    })?;
    let choices = [
        ("yes", (TrackingMode::OptIn, "YES", "OPTIN")),
        ("no", (TrackingMode::OptOut, "NO", "OPTOUT")),
    ];
    let (mode, choice, name) = args.choice(&choices).ok_or_else(syntax_error)?;
    if tracker.mode != mode {
        return Err(Error::invalid(format!(
            "CLIENT CACHING {choice} is only valid when tracking is enabled in {name} mode."
        )));
    }
    tracker.has_opted = true;
    Ok(().into())
}

/// The id of the client that gets a tracker's messages: 0 for itself, and -1 without tracking.
pub(super) fn redirect_id(tracker: Option<&Tracker>) -> i64 {
    tracker.map_or(-1, |tracker| tracker.redirect.unwrap_or(0) as i64)
}

pub(super) fn tracking_info(call: &ClientCall) -> Answer {
    let tracker = call.state.tracking.trackers.get(&call.id);
    let flags = tracker.map_or(vec![(true, "off")], |it| {
        vec![
            (true, "on"),
            (it.mode == TrackingMode::Broadcast, "bcast"),
            (it.mode == TrackingMode::OptIn, "optin"),
            (it.mode == TrackingMode::OptIn && it.has_opted, "caching-yes"),
            (it.mode == TrackingMode::OptOut, "optout"),
            (it.mode == TrackingMode::OptOut && it.has_opted, "caching-no"),
            (it.is_noloop, "noloop"),
            (it.is_redirect_broken, "broken_redirect"),
        ]
    });
    Answer::map([
        ("flags", Answer::set(flags.into_iter().filter(|it| it.0).map(|it| it.1))),
        ("redirect", redirect_id(tracker).into()),
        ("prefixes", Answer::array(call.state.tracking.prefixes.names_of(call.id).cloned())),
    ])
}
