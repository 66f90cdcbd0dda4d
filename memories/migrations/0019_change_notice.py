from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("memories", "0018_purged_digests")]

    operations = [migrations.RenameModel("Correction", "ChangeNotice")]
