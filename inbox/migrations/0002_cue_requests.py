from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inbox", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="message",
            name="intent",
            field=models.CharField(
                choices=[
                    ("message", "Message"),
                    ("tidy", "Tidy"),
                    ("compact", "Compact"),
                    ("cues", "Cues"),
                    ("find", "Find"),
                    ("open", "Open"),
                ],
                default="message",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="request",
            name="kind",
            field=models.CharField(
                choices=[("tidy", "Tidy"), ("compact", "Compact"), ("cues", "Cues")], max_length=16
            ),
        ),
    ]
