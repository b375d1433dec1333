//! Built by the `web` suite, beside the crates that it names.

use std::future::IntoFuture;
use std::time::{Duration, Instant};

use tokio::net::TcpListener;

const TWO_MINUTES: Duration = Duration::from_secs(120);

fn assert_took(start: Instant, time: Duration) {
    // tokio's timers fire on the next whole millisecond.
    let elapsed = start.elapsed();
    assert!(
        (time..=time + Duration::from_millis(2)).contains(&elapsed),
        "{elapsed:?}"
    );
}

mod axum_and_reqwest {
    use axum::Router;
    use axum::routing::{get, post};

    use super::*;

    fn serve(listener: TcpListener) -> u16 {
        let router = Router::new()
            .route("/echo", post(|body: String| async { body }))
            .route("/never", get(std::future::pending::<()>));
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(axum::serve(listener, router).into_future());
        port
    }

    async fn echo(client: reqwest::Client, url: String, body: String) {
        let answer = client.post(url).body(body.clone()).send().await.unwrap();
        assert_eq!(answer.text().await.unwrap(), body);
    }

    #[tokio::test]
    async fn concurrent_requests_get_their_own_answers() {
        let port = serve(TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (client, mut requests) = (reqwest::Client::new(), tokio::task::JoinSet::new());
        for (number, host) in ["127.0.0.1", "localhost"].repeat(3).into_iter().enumerate() {
            let body = number.to_string().repeat(number * 5000);
            requests.spawn(echo(
                client.clone(),
                format!("http://{host}:{port}/echo"),
                body,
            ));
        }
        requests.join_all().await;
    }

    #[tokio::test]
    async fn a_std_listener_on_a_fixed_port_serves_every_worker() {
        let listener = std::net::TcpListener::bind("[::1]:3000").unwrap();
        listener.set_nonblocking(true).unwrap();
        serve(TcpListener::from_std(listener).unwrap());
        echo(
            reqwest::Client::new(),
            "http://localhost:3000/echo".into(),
            "hello".into(),
        )
        .await;
    }

    #[tokio::test]
    async fn a_request_times_out_after_two_minutes() {
        let port = serve(TcpListener::bind("127.0.0.1:0").await.unwrap());
        let start = Instant::now();
        let request = reqwest::Client::new().get(format!("http://localhost:{port}/never"));
        assert!(
            request
                .timeout(TWO_MINUTES)
                .send()
                .await
                .unwrap_err()
                .is_timeout()
        );
        assert_took(start, TWO_MINUTES);
    }

    #[tokio::test]
    async fn a_request_to_another_node_outlasts_a_partition() {
        let (main, server) = (dejasim::Node::current(), dejasim::Node::new("api"));
        server
            .spawn(async { serve(TcpListener::bind("0.0.0.0:80").await.unwrap()) })
            .await
            .unwrap();
        dejasim_net::partition(main, server);
        let request = tokio::spawn(echo(
            reqwest::Client::new(),
            "http://api/echo".into(),
            "hello".into(),
        ));
        tokio::time::sleep(Duration::from_secs(10)).await;
        assert!(!request.is_finished());
        dejasim_net::repair(main, server);
        request.await.unwrap();
    }
}

mod tonic_pair {
    use tonic::transport::{Endpoint, Server, server::TcpIncoming};
    use tonic_health::ServingStatus;
    use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

    use super::*;

    fn request() -> HealthCheckRequest {
        HealthCheckRequest {
            service: "orders".into(),
        }
    }

    /// h2 reads and writes under a std lock, so a crash can come while that is held.
    #[tokio::test]
    async fn a_server_that_crashes_under_calls_answers_after_its_restart() {
        let node = dejasim::Node::new("server");
        node.start(|| async {
            let (reporter, service) = tonic_health::server::health_reporter();
            reporter
                .set_service_status("orders", ServingStatus::Serving)
                .await;
            let incoming = TcpIncoming::bind("0.0.0.0:80".parse().unwrap()).unwrap();
            let server = Server::builder().add_service(service);
            server.serve_with_incoming(incoming).await.unwrap();
        });
        let call = || async {
            let endpoint = Endpoint::from_static("http://server:80").timeout(TWO_MINUTES);
            let mut client = HealthClient::new(endpoint.connect_lazy());
            client.check(request()).await
        };
        for _ in 0..3 {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let calls = [(); 3].map(|()| tokio::spawn(call()));
            for _ in 0..dejasim::random::range(0..30) {
                tokio::task::yield_now().await;
            }
            node.restart();
            calls.iter().for_each(|call| call.abort());
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        call().await.unwrap();
    }

    #[tokio::test]
    async fn unary_and_streaming_calls_are_answered() {
        let (reporter, service) = tonic_health::server::health_reporter();
        reporter
            .set_service_status("orders", ServingStatus::Serving)
            .await;
        let incoming = TcpIncoming::bind("127.0.0.1:50051".parse().unwrap()).unwrap();
        tokio::spawn(
            Server::builder()
                .add_service(service)
                .serve_with_incoming(incoming),
        );

        let channel = Endpoint::from_static("http://localhost:50051")
            .connect()
            .await
            .unwrap();
        let mut client = HealthClient::new(channel);
        assert_eq!(
            client.check(request()).await.unwrap().into_inner().status,
            1
        );
        let mut changes = client.watch(request()).await.unwrap().into_inner();
        assert_eq!(changes.message().await.unwrap().unwrap().status, 1);
        reporter
            .set_service_status("orders", ServingStatus::NotServing)
            .await;
        assert_eq!(changes.message().await.unwrap().unwrap().status, 2);
    }

    #[tokio::test]
    async fn a_call_times_out_after_two_minutes() {
        let stuck = axum::Router::new().fallback(std::future::pending::<()>);
        let incoming = TcpIncoming::bind("127.0.0.1:50051".parse().unwrap()).unwrap();
        tokio::spawn(
            Server::builder()
                .add_routes(stuck.into())
                .serve_with_incoming(incoming),
        );

        let endpoint = Endpoint::from_static("http://127.0.0.1:50051").timeout(TWO_MINUTES);
        let (mut client, start) = (
            HealthClient::new(endpoint.connect().await.unwrap()),
            Instant::now(),
        );
        assert_eq!(
            client.check(request()).await.unwrap_err().code(),
            tonic::Code::Cancelled
        );
        assert_took(start, TWO_MINUTES);
    }
}

mod rmcp_sessions {
    use dejasim_net::process::{self, Program};
    use rmcp::model::CallToolRequestParams;
    use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
    use rmcp::transport::{
        IntoTransport, StreamableHttpClientTransport, StreamableHttpService, TokioChildProcess,
    };
    use rmcp::{RoleClient, ServerHandler, ServiceExt, tool, tool_handler, tool_router};
    use tokio::process::Command;

    use super::*;

    #[derive(Clone)]
    struct Slow;

    #[tool_router]
    impl Slow {
        #[tool(description = "Answers after a minute")]
        async fn ponder(&self) -> String {
            tokio::time::sleep(Duration::from_secs(60)).await;
            "42".into()
        }
    }

    #[tool_handler]
    impl ServerHandler for Slow {}

    async fn session<E, A>(transport: impl IntoTransport<RoleClient, E, A>)
    where
        E: std::error::Error + Send + Sync + 'static,
    {
        let client = ().serve(transport).await.unwrap();
        assert_eq!(client.list_all_tools().await.unwrap().len(), 1);
        let call = || client.call_tool(CallToolRequestParams::new("ponder"));
        let answers: [_; 2] = tokio::try_join!(call(), call()).unwrap().into();
        assert!(
            answers
                .iter()
                .all(|answer| answer.content[0].as_text().unwrap().text == "42")
        );
        client.cancel().await.unwrap();
    }

    #[tokio::test]
    async fn over_streamable_http() {
        let service = StreamableHttpService::<_, LocalSessionManager>::new(
            || Ok(Slow),
            Default::default(),
            Default::default(),
        );
        let listener = TcpListener::bind("127.0.0.1:8000").await.unwrap();
        tokio::spawn(
            axum::serve(listener, axum::Router::new().nest_service("/mcp", service)).into_future(),
        );
        session(StreamableHttpClientTransport::from_uri(
            "http://localhost:8000/mcp",
        ))
        .await;
    }

    #[tokio::test]
    async fn over_a_child_process_that_starts_slowly() {
        Program::new("slow-server")
            .startup(Duration::from_secs(5))
            .register(|_| async {
                Slow.serve(rmcp::transport::stdio())
                    .await
                    .unwrap()
                    .waiting()
                    .await
                    .map(drop)
            });
        let start = Instant::now();
        session(TokioChildProcess::new(Command::new("/usr/bin/slow-server")).unwrap()).await;
        assert_took(start, Duration::from_secs(65));
    }

    #[tokio::test]
    async fn a_child_that_ignores_the_end_of_its_input_is_terminated() {
        process::register("stubborn", |_| async {
            let _server = Slow
                .serve(rmcp::transport::io::stdio_pipes())
                .await
                .unwrap();
            std::future::pending::<()>().await
        });
        let start = Instant::now();
        session(TokioChildProcess::new(Command::new("stubborn")).unwrap()).await;
        assert_took(start, Duration::from_secs(63));
    }
}
