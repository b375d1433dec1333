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
    stop_beats_backlog = starvation::stop_beats_backlog;
    torn_among_2 = atomicity::torn_update::<2>;
    torn_among_10 = atomicity::torn_update::<10>;
    torn_among_50 = atomicity::torn_update::<50>;
    overdraft = atomicity::overdraft;
    pool_overrun = atomicity::pool_overrun;
    drained_too_soon = atomicity::drained_too_soon;
    duplicate_id = atomicity::duplicate_id;
    lost_wake_up = wake_ups::lost::<3, 20>;
    lost_wake_up_late = wake_ups::lost::<40, 70>;
    early_reply_by_3 = wake_ups::early_reply::<3>;
    early_reply_by_12 = wake_ups::early_reply::<12>;
    snapshot_gap = wake_ups::snapshot_gap;
    stale_refill = ordering::stale_refill;
    recycled_slot = ordering::recycled_slot;
    three_way_handover = ordering::three_way_handover;
    cancel_overtakes = ordering::cancel_overtakes;
    stale_clean_up = ordering::stale_clean_up;
    double_vote = ordering::double_vote;
    aborted_transfer = cancellation::aborted_transfer;
    half_read_frame = cancellation::half_read_frame;
    leaked_permit = cancellation::leaked_permit;
    two_locks = locks::two_locks;
    ring_of_five = locks::ring_of_five;
    nested_read_lock = locks::nested_read_lock;
    #[timed] late_second_look = deadlines::late_second_look;
    #[timed] last_microsecond = deadlines::last_microsecond;
    #[timed] negative_remainder = deadlines::negative_remainder;
    #[timed] renewed_and_reaped = deadlines::renewed_and_reaped;
    #[timed] answer_to_the_wrong_call = deadlines::answer_to_the_wrong_call;
    #[timed] retried_success = deadlines::retried_success;

    // Held out
    lagging_subscriber = held_out::starvation::lagging_subscriber;
    wrapped_stream_id = held_out::starvation::wrapped_stream_id;
    mixed_checkpoint = held_out::torn_updates::mixed_checkpoint;
    hole_below_watermark = held_out::torn_updates::hole_below_watermark;
    stranded_record = held_out::wake_ups::stranded_record;
    merged_wake_ups = held_out::wake_ups::merged_wake_ups;
    exit_beats_watch = held_out::early_replies::exit_beats_watch;
    commit_beats_waiter = held_out::early_replies::commit_beats_waiter;
    deposed_leader = held_out::ordering::deposed_leader;
    resurrected_key = held_out::ordering::resurrected_key;
    revived_handle = held_out::check_then_act::revived_handle;
    admitted_after_drain = held_out::check_then_act::admitted_after_drain;
    abandoned_load = held_out::cancellation::abandoned_load;
    dirty_connection = held_out::cancellation::dirty_connection;
    mailbox_in_lock_cycle = held_out::locks::mailbox_in_lock_cycle;
    #[timed] closing_keep_alive = held_out::deadlines::closing_keep_alive;
    #[timed] immortal_counter = held_out::deadlines::immortal_counter;
    #[timed] stale_watchdog = held_out::deadlines::stale_watchdog;
}
