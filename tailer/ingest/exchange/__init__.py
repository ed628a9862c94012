"""Keep the backup folder and the database in step. `run.py` is the way in, and takes these steps:

    adoption.py    apply here what any machine has forgotten or redacted, and pass the whole list on
    survey.py      judge each file that has changed: `erasing.py` removes or masks it, and the rest is compared
    incoming.py    read what the archive lacks
    outgoing.py    write what the folder lacks

`new_database.py` comes before all reading, if the database is new.

What is left to do follows from the folder and the archive alone. So a kill, or another writer, only makes more work.
"""
