//! Three nodes elect a leader over UDP, as Raft does, while the seed cuts links and crashes nodes.
//!
//! The invariant is that no term has two leaders. It rests on each node giving one vote a term, so a
//! vote has to be on disk before it is sent. [`Votes::InMemory`] is the planted bug: a node that
//! restarts in mid-election votes again.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use dejasim::time::{Duration, Instant, sleep, timeout_at};
use dejasim::{Node, random};
use dejasim_net::faults::{Outages, heal_and_finish_within};
use dejasim_net::{Link, UdpSocket};
use serde::{Deserialize, Serialize};

const NAMES: [&str; 3] = ["ash", "birch", "cedar"];
const PORT: u16 = 7000;
const MS: Duration = Duration::from_millis(1);
const HEARTBEAT: Duration = Duration::from_millis(50);

/// Where a node keeps its vote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Votes {
    /// With its term, as it must.
    OnDisk,
    /// Where a crash loses it.
    InMemory,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Say {
    VoteForMe,
    YouHaveMyVote,
    ILead,
}

#[derive(Serialize, Deserialize)]
struct Message {
    from: usize,
    term: u64,
    say: Say,
}

#[derive(Clone, Copy, Default)]
struct Ballot {
    term: u64,
    vote: Option<usize>,
}

/// What the test sees from outside the nodes.
#[derive(Default)]
struct Observer {
    leaders: RefCell<BTreeMap<u64, usize>>,
    /// The term and the leader that each node last knew of.
    beliefs: [Cell<Option<(u64, usize)>>; 3],
}

impl Observer {
    fn elected(&self, term: u64, leader: usize) {
        let first = *self.leaders.borrow_mut().entry(term).or_insert(leader);
        assert!(
            first == leader,
            "term {term} has two leaders: {} and {}",
            NAMES[first],
            NAMES[leader]
        );
    }

    async fn agreement(&self) {
        self.beliefs.iter().for_each(|belief| belief.set(None));
        while !self
            .beliefs
            .iter()
            .all(|belief| belief.get().is_some() && *belief == self.beliefs[0])
        {
            sleep(HEARTBEAT).await;
        }
    }
}

struct Member {
    me: usize,
    votes: Votes,
    /// Outlives a crash, since the node's tasks do not own it.
    disk: Rc<Cell<Ballot>>,
    observer: Rc<Observer>,
    socket: UdpSocket,
    ballot: Ballot,
    leads: bool,
    /// When it next sends a heartbeat, or stands for election.
    deadline: Instant,
}

fn election_deadline() -> Instant {
    Instant::now() + random::duration(150 * MS..300 * MS)
}

impl Member {
    async fn run(mut self) -> io::Result<()> {
        let mut buffer = [0; 128];
        loop {
            match timeout_at(self.deadline, self.socket.recv_from(&mut buffer)).await {
                Ok(received) => {
                    self.hear(serde_json::from_slice(&buffer[..received?.0])?)
                        .await?
                }
                Err(_) if self.leads => self.lead().await?,
                Err(_) => self.stand().await?,
            }
        }
    }

    fn record(&mut self, term: u64, vote: Option<usize>) {
        self.ballot = Ballot { term, vote };
        self.disk.set(Ballot {
            term,
            vote: vote.filter(|_| self.votes == Votes::OnDisk),
        });
    }

    async fn hear(&mut self, Message { from, term, say }: Message) -> io::Result<()> {
        if term > self.ballot.term {
            self.record(term, None);
            (self.leads, self.deadline) = (false, election_deadline());
        }
        match say {
            _ if term < self.ballot.term => {}
            Say::VoteForMe if self.ballot.vote.is_none_or(|vote| vote == from) => {
                self.record(term, Some(from));
                self.send(from, Say::YouHaveMyVote).await?;
            }
            // With its own, one vote is a majority of three.
            Say::YouHaveMyVote if self.ballot.vote == Some(self.me) => {
                self.observer.elected(term, self.me);
                self.leads = true;
                self.lead().await?;
            }
            Say::ILead => {
                self.observer.beliefs[self.me].set(Some((term, from)));
                self.deadline = election_deadline();
            }
            Say::VoteForMe | Say::YouHaveMyVote => {}
        }
        Ok(())
    }

    async fn stand(&mut self) -> io::Result<()> {
        self.record(self.ballot.term + 1, Some(self.me));
        self.deadline = election_deadline();
        self.tell_the_others(Say::VoteForMe).await
    }

    async fn lead(&mut self) -> io::Result<()> {
        self.observer.beliefs[self.me].set(Some((self.ballot.term, self.me)));
        self.deadline = Instant::now() + HEARTBEAT;
        self.tell_the_others(Say::ILead).await
    }

    async fn tell_the_others(&self, say: Say) -> io::Result<()> {
        for other in (0..NAMES.len()).filter(|&other| other != self.me) {
            self.send(other, say).await?;
        }
        Ok(())
    }

    async fn send(&self, to: usize, say: Say) -> io::Result<()> {
        let message = serde_json::to_vec(&Message {
            from: self.me,
            term: self.ballot.term,
            say,
        })?;
        self.socket
            .send_to(&message, (NAMES[to], PORT))
            .await
            .map(drop)
    }
}

/// Five seconds of partitions and crashes. Then all is healed, and the nodes must agree on a leader.
pub async fn survive_outages(votes: Votes) {
    dejasim_net::set_default_link(Link::new().latency(MS..=20 * MS).loss(0.02));
    let (nodes, observer) = (NAMES.map(Node::new), Rc::new(Observer::default()));
    for (me, node) in nodes.into_iter().enumerate() {
        let (disk, observer) = (Rc::new(Cell::new(Ballot::default())), observer.clone());
        node.start(move || {
            let (disk, observer) = (disk.clone(), observer.clone());
            async move {
                let socket = UdpSocket::bind(("0.0.0.0", PORT)).expect("a crash frees the port");
                let (ballot, deadline) = (disk.get(), election_deadline());
                let member = Member {
                    me,
                    votes,
                    disk,
                    observer,
                    socket,
                    ballot,
                    leads: false,
                    deadline,
                };
                member.run().await.expect("the socket works");
            }
        });
    }
    Outages::among(nodes)
        .partitions()
        .crashes()
        .every(20 * MS..=200 * MS)
        .lasting(MS..=400 * MS)
        .start();
    sleep(Duration::from_secs(5)).await;
    heal_and_finish_within(Duration::from_secs(5), observer.agreement()).await;
}
