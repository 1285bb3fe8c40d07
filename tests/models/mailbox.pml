/* Kernel.Smp.Mailboxes and the sleep handshake of Kernel.Smp.Messages, on x86's memory model.

   A plain store may wait in its core's buffer while later loads pass it; a locked instruction empties the buffer.
   The stores for which that matters are the sleeper's flag, and the work that a sender publishes by other means
   than the mailbox. With -DNO_SLEEPER_BARRIER or -DNO_WAKER_BARRIER, spin must find the lost wake-up. */

#define SENDERS 2
#define EACH 2
#define NIL 0

byte newest = NIL;
byte next[SENDERS * EACH + 1];
bool sleeping, interrupt, ring_has_work;
bool sleeping_is_buffered, work_is_buffered;

inline wake_core()
{
  if
  :: sleeping ->
    atomic { was_sleeping = sleeping; sleeping = false };
    if
    :: was_sleeping -> interrupt = true
    :: else
    fi
  :: else
  fi
}

active [SENDERS] proctype sender()
{
  byte message = _pid * EACH + 1, seen;
  bool pushed, was_sleeping;
  do
  :: message <= (_pid + 1) * EACH ->
    pushed = false;
    do
    :: !pushed ->
      seen = newest;
      next[message] = seen;
      atomic { pushed = (newest == seen); newest = (pushed -> message : newest) }
    :: else -> break
    od;
    if
    :: seen == NIL -> wake_core()
    :: else
    fi;
    message++
  :: else -> break
  od
}

/* Like the network, which hands frames over through a ring and then calls WakeCore. */
active proctype ring_writer()
{
  bool was_sleeping;
  work_is_buffered = true;
#ifndef NO_WAKER_BARRIER
  !work_is_buffered;
#endif
  wake_core()
}

active proctype store_buffers()
{
end:
  do
  :: atomic { sleeping_is_buffered -> sleeping = true; sleeping_is_buffered = false }
  :: atomic { work_is_buffered -> ring_has_work = true; work_is_buffered = false }
  od
}

/* It ends only when it has seen everything, so a lost message or wake-up shows as a deadlock. */
active proctype receiver()
{
  byte message, older, oldest, left = SENDERS * EACH + 1;
  byte handled[SENDERS];
  do
  :: left == 0 -> break
  :: else ->
    atomic { message = newest; newest = NIL };
    oldest = NIL;
    do
    :: message != NIL -> older = next[message]; next[message] = oldest; oldest = message; message = older
    :: else -> break
    od;
    do
    :: oldest != NIL ->
      /* Once each, and in each sender's order. */
      assert((oldest - 1) % EACH == handled[(oldest - 1) / EACH]);
      handled[(oldest - 1) / EACH]++;
      left--;
      oldest = next[oldest]
    :: else -> break
    od;
    if
    :: ring_has_work -> ring_has_work = false; left--
    :: else
    fi;
    if
    :: left > 0 ->
      sleeping_is_buffered = true;
#ifndef NO_SLEEPER_BARRIER
      !sleeping_is_buffered;
#endif
      if
      :: newest == NIL ->
        if
        :: !ring_has_work -> interrupt; interrupt = false
        :: else
        fi
      :: else
      fi;
      !sleeping_is_buffered;
      sleeping = false
    :: else
    fi
  od
}
