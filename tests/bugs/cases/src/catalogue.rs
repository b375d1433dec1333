// Included by each simulator's crate, which defines `catalogue!`. A case that needs a clock is `timed`.

pub mod atomicity;
pub mod cancellation;
pub mod deadlines;
pub mod held_out;
pub mod locks;
pub mod ordering;
pub mod parts;
pub mod starvation;
pub mod wake_ups;

catalogue! {
    starved_start_up = starvation::start_up;
    starved_consumer = starvation::consumer;
    starved_heartbeat = starvation::heartbeat;
    torn_among_2 = atomicity::torn_update::<2>;
    torn_among_10 = atomicity::torn_update::<10>;
    torn_among_50 = atomicity::torn_update::<50>;
    overdraft = atomicity::overdraft;
    pool_overrun = atomicity::pool_overrun;
    lost_wake_up = wake_ups::lost::<3, 20>;
    lost_wake_up_late = wake_ups::lost::<40, 70>;
    early_reply_by_3 = wake_ups::early_reply::<3>;
    early_reply_by_12 = wake_ups::early_reply::<12>;
    stale_refill = ordering::stale_refill;
    recycled_slot = ordering::recycled_slot;
    three_way_handover = ordering::three_way_handover;
    aborted_transfer = cancellation::aborted_transfer;
    half_read_frame = cancellation::half_read_frame;
    two_locks = locks::two_locks;
    ring_of_five = locks::ring_of_five;
    #[timed] late_second_look = deadlines::late_second_look;
    #[timed] last_microsecond = deadlines::last_microsecond;
    #[timed] negative_remainder = deadlines::negative_remainder;

    // Held out
    drained_too_soon = held_out::drained_too_soon;
    cancel_overtakes = held_out::cancel_overtakes;
    snapshot_gap = held_out::snapshot_gap;
    nested_read_lock = held_out::nested_read_lock;
    duplicate_id = held_out::duplicate_id;
    leaked_permit = held_out::leaked_permit;
    stale_clean_up = held_out::stale_clean_up;
    double_vote = held_out::double_vote;
    stop_beats_backlog = held_out::stop_beats_backlog;
    #[timed] renewed_and_reaped = held_out::renewed_and_reaped;
    #[timed] answer_to_the_wrong_call = held_out::answer_to_the_wrong_call;
    #[timed] retried_success = held_out::retried_success;
}
