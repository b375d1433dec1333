//! The table of rules: what each demands, how firmly, and where the specification says so.

use std::fmt;

/// How firmly the specification asks for something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// MUST or MUST NOT. Breaking it fails a test.
    Must,
    /// SHOULD or SHOULD NOT. Breaking it is a warning, unless the monitor is strict.
    Should,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Level::Must => "MUST",
            Level::Should => "SHOULD",
        })
    }
}

/// Each row gives the page in the revision with sessions and in the stateless one.
macro_rules! rules {
    ($($name:ident $level:ident $sessions:literal $stateless:literal $demand:literal,)*) => {
        /// A rule of the Model Context Protocol that can be checked from outside.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Rule {
            $(#[doc = $demand] $name,)*
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Rule] = &[$(Rule::$name),*];

            /// Whether it is a MUST or a SHOULD.
            pub fn level(self) -> Level {
                match self { $(Rule::$name => Level::$level,)* }
            }

            /// What it demands, in one sentence.
            pub fn demand(self) -> &'static str {
                match self { $(Rule::$name => $demand,)* }
            }

            fn pages(self) -> [&'static str; 2] {
                match self { $(Rule::$name => [$sessions, $stateless],)* }
            }
        }
    };
}

rules! {
    WellFormed Must "transports" "transports" "A frame is one JSON value in UTF-8, and nothing else is written.",
    FrameSize Must "transports" "transports" "A frame stays within the monitor's size limit (the specification sets none).",
    MessageShape Must "index#messages" "index#messages" "A message is a JSON-RPC 2.0 request, notification or response.",
    NoBatch Must "index#messages" "index#messages" "Messages are sent one at a time, except in revision 2025-03-26.",
    IdType Must "index#requests" "index#requests" "A request's id is a string or an integer.",
    IdUnique Must "index#requests" "index#requests" "An id is used once in a session; without sessions, by one unanswered request.",
    AnswerMatchesRequest Must "index#responses" "index#responses" "A response answers a request of the other side, and only once.",
    ErrorShape Must "index#error-responses" "index#error-responses" "An error has an integer code and a message.",
    NotificationWithoutId Must "index#notifications" "index#notifications" "A notification has no id.",

    InitializeFirst Must "lifecycle#initialization" "" "The client begins with `initialize`.",
    InitializeFields Must "lifecycle#initialization" "" "`initialize` and its result give a version, capabilities and an identity.",
    InitializeAnswered Must "lifecycle#initialization" "" "The server answers `initialize`.",
    InitializedSent Must "lifecycle#initialization" "" "After a successful `initialize` the client sends `notifications/initialized`.",
    ClientWaitsForHandshake Should "lifecycle#initialization" "" "The client sends no request but `ping` until `initialize` is answered.",
    ServerWaitsForHandshake Should "lifecycle#initialization" "" "The server sends no request but `ping` until it is told `initialized`.",
    VersionEchoed Must "lifecycle#version-negotiation" "" "The server echoes a version that it supports, or else offers one that it does.",
    CapabilityDeclared Must "lifecycle#operation" "" "Only capabilities that were declared in the handshake are used.",
    PingAnswered Must "utilities/ping#behavior-requirements" "" "A ping gets an empty result promptly.",
    PingRate Should "utilities/ping#implementation-considerations" "" "Pings are not excessive.",

    CancelOnTimeout Should "lifecycle#timeouts" "patterns/cancellation#timeouts" "A request unanswered at its time limit is cancelled, whatever its progress.",
    CancelNamesRequest Must "utilities/cancellation#behavior-requirements" "patterns/cancellation#behavior-requirements" "A cancellation names an earlier request of the same side.",
    CancelWhileRunning Must "utilities/cancellation#behavior-requirements" "patterns/cancellation#behavior-requirements" "A request is not cancelled once its answer has been taken in.",
    InitializeNotCancelled Must "utilities/cancellation#behavior-requirements" "" "`initialize` is never cancelled.",
    TaskCancelledByRequest Must "utilities/cancellation#behavior-requirements" "" "A task is cancelled with `tasks/cancel`, not with a notification.",
    StopAfterCancel Should "utilities/cancellation#behavior-requirements" "" "Once a cancellation has been taken in, the request gets no answer or progress.",

    TokenType Must "utilities/progress#progress-flow" "patterns/progress#progress-flow" "A progress token is a string or an integer.",
    TokenUnique Must "utilities/progress#progress-flow" "patterns/progress#progress-flow" "No two active requests share a progress token.",
    ProgressIncreases Must "utilities/progress#progress-flow" "patterns/progress#progress-flow" "`progress` is a number that grows with each notification.",
    ProgressWhileActive Must "utilities/progress#behavior-requirements" "patterns/progress#behavior-requirements" "Progress names the token of a request or task that has not ended.",
    ProgressRate Should "utilities/progress#implementation-notes" "patterns/progress#implementation-notes" "Progress is rate-limited.",

    AcceptHeader Must "transports#sending-messages-to-the-server" "transports/streamable-http#sending-messages" "A POST accepts JSON and event streams, and a GET accepts event streams.",
    ResponseKind Must "transports#sending-messages-to-the-server" "transports/streamable-http#sending-messages" "An accepted request gets JSON or an event stream, a GET an event stream, and the rest an empty 202.",
    VersionHeader Must "transports#protocol-version-header" "transports/streamable-http#protocol-version-header" "Requests after the handshake carry `MCP-Protocol-Version`; without sessions, equal to the version in `_meta`.",
    BadVersionHeaderRefused Must "transports#protocol-version-header" "" "An invalid or unsupported `MCP-Protocol-Version` gets 400.",
    SessionIdAscii Must "transports#session-management" "" "A session id is visible ASCII.",
    SessionIdUnique Should "transports#session-management" "" "No two sessions get the same id.",
    SessionIdSent Must "transports#session-management" "" "A client that was given a session id sends it with every request.",
    MissingSessionRefused Should "transports#session-management" "" "A request that lacks its session id gets 400.",
    EndedSessionNotFound Must "transports#session-management" "" "A request in a session that has ended gets 404.",
    NewSessionAfterNotFound Must "transports#session-management" "" "After a 404 the client goes on only with a new `initialize`, without the session id.",
    SessionDeleted Should "transports#session-management" "" "A client that leaves ends its session with DELETE.",
    StreamPrimed Should "transports#sending-messages-to-the-server" "" "A request's event stream opens with an id and no data.",
    StreamEndsAfterAnswer Should "transports#sending-messages-to-the-server" "transports/streamable-http#receiving-messages" "A request's event stream ends after the answer.",
    StreamDeliversAnswer Should "transports#sending-messages-to-the-server" "" "The server ends a request's stream before the answer only after an event id and `retry`.",
    RetryRespected Must "transports#sending-messages-to-the-server" "" "The client waits for `retry` before it resumes a stream that the server ended.",
    EventIdUnique Must "transports#resumability-and-redelivery" "" "An event id stands for one event in a session.",
    ReplayOwnStream Must "transports#resumability-and-redelivery" "" "An event goes on one stream only, also when it is replayed.",
    ReplayAfterLastEvent Must "transports#resumability-and-redelivery" "" "A resumed stream replays only what came after `Last-Event-ID`.",
    NoAnswerOnGet Must "transports#listening-for-messages-from-the-server" "" "A GET stream carries no response unless it resumes another.",

    RequestMeta Must "" "index#meta" "Every request gives its version and the client's capabilities in `_meta`.",
    MissingMetaRefused Must "" "index#meta" "A request without them gets error -32602.",
    DiscoverImplemented Must "" "versioning#protocol-version-negotiation" "The server answers `server/discover` with the versions that it supports.",
    BadVersionRefused Must "" "versioning#protocol-version-negotiation" "An unsupported version gets error -32022 with the supported ones.",
    OnlyClientRequests Must "" "transports/stdio#receiving-messages" "The server sends no requests, and the client no responses or progress.",
    SilentAfterCancel Must "" "transports/stdio#cancellation" "Once a cancellation has been taken in, nothing more is sent for the request.",
    ServerCancelsOnlySubscriptions Must "" "patterns/cancellation" "The server cancels nothing but `subscriptions/listen`.",
    ExitsAtEndOfInput Should "" "transports/stdio#shutdown" "The server exits promptly at the end of its input.",
    AcknowledgementFirst Must "" "patterns/subscriptions#acknowledgment" "A subscription's first message is its acknowledgement.",
    OnlySubscribedKinds Must "" "patterns/subscriptions#opening-a-stream" "A subscription carries only the notifications that were asked for.",
    RetryEchoesState Must "" "patterns/mrtr#client-requirements-basic-workflow" "A retry after `input_required` has a new id and echoes `requestState` exactly.",
    NoReservedCode Must "" "index#error-codes" "No error has code -32002, or one from -32023 to -32099.",
    NoLegacyCode Should "" "index#error-codes" "No error has a code from -32000 to -32019.",
}

impl Rule {
    /// The address of the rule in the specification, preferring the revision in use.
    pub(crate) fn place(self, stateless: bool) -> String {
        let [with_sessions, without] = self.pages();
        let (revision, page) = match with_sessions.is_empty() || (stateless && !without.is_empty())
        {
            true => (crate::STATELESS_REVISION, without),
            false => (crate::SESSION_REVISION, with_sessions),
        };
        format!("https://modelcontextprotocol.io/specification/{revision}/basic/{page}")
    }
}
